#pragma once

#include <sys/types.h>

#include <chrono>
#include <future>
#include <memory>
#include <string>

#include "real/posix.h"
#include "weir/queue.h"

namespace weir::cli {

/// A shell command at work on one delivery. It has the payload on standard input, and WEIR_TOPIC,
/// WEIR_OFFSET and WEIR_DELIVERIES in its environment.
///
/// A shell passes no signal on to its pipeline, and does not wait for it once it is signalled. So
/// the job has a process group of its own, and a supervisor process that adopts its orphans. The
/// supervisor sends SIGTERM to the group, and outwaits it, when the job is terminated, when the
/// shell fails, and when this process dies. What a successful shell leaves behind goes on.
class Job {
 public:
  static Result<std::unique_ptr<Job>> start(const std::string& command, const Delivery& delivery);
  /// The supervisor writes the shell's wait status to `report`.
  Job(pid_t supervisor, real::Descriptor report);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  /// Waits for it.
  ~Job();

  [[nodiscard]] bool ends_within(Duration time) const;
  /// Waits for it. Unless it exited with 0, the error says how it ended.
  [[nodiscard]] Result<void> outcome() const { return outcome_.get(); }
  /// Sends SIGTERM to all of it. Any thread may call this.
  void terminate() const;

 private:
  pid_t supervisor_;
  std::shared_future<Result<void>> outcome_;
};

}  // namespace weir::cli
