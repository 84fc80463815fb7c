#pragma once

#include <sys/types.h>

#include <chrono>
#include <future>
#include <memory>
#include <string>

#include "weir/queue.h"

namespace weir::cli {

/// A shell command at work on one delivery. It has the payload on standard input, and WEIR_TOPIC,
/// WEIR_OFFSET and WEIR_DELIVERIES in its environment. If this process dies it gets SIGTERM.
class Job {
 public:
  static Result<std::unique_ptr<Job>> start(const std::string& command, const Delivery& delivery);
  explicit Job(pid_t shell);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  /// Waits for it.
  ~Job();

  [[nodiscard]] bool ends_within(Duration time) const;
  /// Waits for it. Unless it exited with 0, the error says how it ended.
  [[nodiscard]] Result<void> outcome() const { return outcome_.get(); }
  /// Sends it SIGTERM. Any thread may call this.
  void terminate() const;

 private:
  pid_t shell_;
  std::shared_future<Result<void>> outcome_;
};

}  // namespace weir::cli
