#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <type_traits>
#include <utility>

#include "sim/checks/history.h"

namespace weir::chaos {

/// Keeps the history of clients that run as threads.
class Recorder {
 public:
  explicit Recorder(sim::History& history) : history_(history) {}

  sim::Moment now() {
    const std::scoped_lock lock(mutex_);
    return stamp();
  }

  /// The operation is the caller's until the threads have ended.
  sim::Operation& invoke(std::string task, sim::Call call) {
    const std::scoped_lock lock(mutex_);
    return history_.emplace_back(
        sim::Operation{history_.size() + 1, std::move(task), std::move(call), stamp()});
  }

  template <class Request, class Answer>
  Result<Answer> complete(sim::Operation& operation, Result<Answer> result) {
    if (!result) operation.error = result.error();
    if constexpr (!std::is_void_v<Answer>) {
      if (result) std::get<Request>(operation.call).answer = *result;
    }
    operation.completed = now();
    return result;
  }

  template <class Request>
  auto record(std::string task, Request request, const auto& perform) {
    sim::Operation& operation = invoke(std::move(task), std::move(request));
    return complete<Request>(operation, perform());
  }

 private:
  sim::Moment stamp() {
    return {std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - began_),
            ++moments_};
  }

  std::mutex mutex_;
  sim::History& history_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::uint64_t moments_ = 0;
};

}  // namespace weir::chaos
