#pragma once

#include <memory>
#include <string>
#include <utility>

#include "core/base/stretcher.h"
#include "core/frontends/gateway.h"

namespace weir::frontends {

/// Stretches (hashes slowly) the passwords of clients whose protocol sends them in plain text.
class Passwords {
 public:
  Passwords(Environment environment, const Gateway& gateway)
      : gateway_(gateway), stretcher_(environment.tasks, environment.random) {}

  /// As `Stretcher::stretch`, with the parameters of the user's stored hash. Requires that the
  /// cluster has users.
  void stretch(const std::string& user, std::string password, std::weak_ptr<void> wanted,
               Stretcher::Done done) {
    stretcher_.stretch(std::move(password), gateway_.stretching_for(user), std::move(wanted),
                       std::move(done));
  }

 private:
  const Gateway& gateway_;
  Stretcher stretcher_;
};

}  // namespace weir::frontends
