#pragma once

#include <sys/types.h>

#include <chrono>
#include <future>
#include <memory>
#include <string>

#include "real/posix.h"
#include "weir/queue.h"

namespace weir::cli {

/// A shell command that handles one delivery. The command has the payload on standard input, and
/// WEIR_TOPIC, WEIR_OFFSET and WEIR_DELIVERIES in its environment.
///
/// A shell does not pass signals on to its pipeline, and does not wait for the pipeline once
/// signalled. So the job has a process group of its own, and a supervisor process that adopts its
/// orphans. The supervisor sends SIGTERM to the group, and waits for the group to end, when the job
/// is terminated, when the shell fails, and when this process dies. Processes that a successful
/// shell leaves behind keep running.
class Job {
 public:
  static Result<std::unique_ptr<Job>> start(const std::string& command, const Delivery& delivery);
  /// The supervisor writes the shell's wait status to `report`.
  Job(pid_t supervisor, real::Descriptor report);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  /// Waits for the job to end.
  ~Job();

  [[nodiscard]] bool ends_within(Duration time) const;
  /// Waits for the job to end. Unless the shell exited with 0, the error says how it ended.
  [[nodiscard]] Result<void> outcome() const { return outcome_.get(); }
  /// Sends SIGTERM to all of the job's processes. Any thread may call this.
  void terminate() const;

 private:
  pid_t supervisor_;
  std::shared_future<Result<void>> outcome_;
};

}  // namespace weir::cli
