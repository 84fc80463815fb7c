#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "core/base/callbacks.h"
#include "core/base/secrets.h"

namespace weir {

/// Stretches passwords. That is too slow for the loop, so it is done in a few tasks, and the latest
/// results are remembered. A hash of one round is made at once instead.
///
/// Each user has a salt of its own. The salts take turns, and each has at most one task, so a flood
/// of passwords for one user leaves the other tasks to the other users.
class Stretcher {
 public:
  using Done = std::function<void(const std::string& secret)>;

  static constexpr std::size_t kMaxTasks = 4;

  Stretcher(Tasks& tasks, Random& random);

  /// `done` may be called at once. Once `wanted` has expired, the request is dropped unanswered.
  void stretch(std::string password, Stretching stretching, std::weak_ptr<void> wanted, Done done);

  /// How many slow hashes the tasks have made.
  [[nodiscard]] std::uint64_t hashed() const { return hashed_; }
  /// How many requests wait for a task. Abandoned ones count until they are noticed.
  [[nodiscard]] std::size_t waiting() const { return waiting_; }

 private:
  struct Request {
    std::string password;
    Stretching stretching;
    std::weak_ptr<void> wanted;
    Done done;
  };
  using Queues = std::map<std::string, std::list<Request>>;

  [[nodiscard]] std::string key_of(const Request& request) const;
  /// Answers the request from the cache. False on a miss.
  bool recall(const Request& request);
  void drop_abandoned();
  void work();
  void start(Queues::iterator queue, const Request& request);

  Tasks& tasks_;
  std::string salt_;
  /// By salt. Each queue either has a task or is in `turns_`, and may be empty.
  Queues queues_;
  std::deque<Queues::iterator> turns_;
  std::list<Request> running_;
  std::size_t waiting_ = 0;
  /// The value of `waiting_` at which abandoned requests are next dropped.
  std::size_t sweep_at_ = 0;
  std::uint64_t hashed_ = 0;
  /// Cached secrets, by a salted hash of the request. When `recent_` is full it replaces `older_`.
  std::map<std::string, std::string> recent_;
  std::map<std::string, std::string> older_;
  Lifetime lifetime_;
};

}  // namespace weir
