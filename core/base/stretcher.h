#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/base/callbacks.h"
#include "core/base/secrets.h"

namespace weir {

/// Stretches passwords. That is too slow for the loop, so it is done in a task, one at a time, and
/// the latest results are remembered.
class Stretcher {
 public:
  using Done = std::function<void(const std::string& secret)>;

  Stretcher(Tasks& tasks, Random& random);

  /// `done` may be called at once. It is dropped, and the work spared, once `wanted` has expired.
  void stretch(std::string password, Stretching stretching, std::weak_ptr<void> wanted, Done done);

 private:
  struct Request {
    std::string password;
    Stretching stretching;
    std::weak_ptr<void> wanted;
    Done done;
  };

  [[nodiscard]] std::string key_of(const Request& request) const;
  /// Answers it from what is remembered, if it can.
  bool recall(const Request& request);
  void work();

  Tasks& tasks_;
  std::string salt_;
  std::deque<Request> waiting_;
  bool busy_ = false;
  /// By a salted hash of the request. When the first is full, it becomes the second.
  std::map<std::string, std::string> recent_;
  std::map<std::string, std::string> older_;
  Lifetime lifetime_;
};

}  // namespace weir
