#pragma once

#include <memory>
#include <string>
#include <utility>

#include "core/base/stretcher.h"
#include "core/frontends/gateway.h"

namespace weir::frontends {

/// Stretches the passwords of clients whose protocol sends them as they are.
class Passwords {
 public:
  Passwords(Environment environment, const Gateway& gateway)
      : gateway_(gateway), stretcher_(environment.tasks, environment.random) {}

  /// As `Stretcher::stretch`, in the way that the user's hash was made. The cluster has users.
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
