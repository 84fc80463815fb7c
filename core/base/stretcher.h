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

  /// `done` may be called at once. Once `wanted` has expired, the request is dropped unanswered.
  void stretch(std::string password, Stretching stretching, std::weak_ptr<void> wanted, Done done);

 private:
  struct Request {
    std::string password;
    Stretching stretching;
    std::weak_ptr<void> wanted;
    Done done;
  };

  [[nodiscard]] std::string key_of(const Request& request) const;
  /// Answers the request from the cache. False on a miss.
  bool recall(const Request& request);
  void work();

  Tasks& tasks_;
  std::string salt_;
  std::deque<Request> waiting_;
  bool busy_ = false;
  /// Cached secrets, by a salted hash of the request. When `recent_` is full it replaces `older_`.
  std::map<std::string, std::string> recent_;
  std::map<std::string, std::string> older_;
  Lifetime lifetime_;
};

}  // namespace weir
