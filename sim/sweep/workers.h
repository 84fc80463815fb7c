#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "sim/plan/branch.h"
#include "sim/run/result.h"

namespace weir::sim {

struct WorkerOptions {
  unsigned workers = 1;
  /// A job that has used this much processor time is taken to loop for ever.
  std::chrono::milliseconds watchdog = std::chrono::seconds(60);
};

struct Assignment {
  std::uint64_t number = 0;
  /// Of a search, which takes that job's plan further.
  std::vector<Branch> branches{};
};

/// The result of a job, and the processor time that its one counted run took.
struct TimedResult {
  RunResult result;
  Duration processor_time{};
  /// The job's process died before it could report.
  bool died = false;
};

/// Does numbered jobs in forked processes. A worker that dies or hangs fails its job, and is
/// replaced. `next` and `done` run in this process, `work` in a worker; results come in any order.
void run_in_workers(const WorkerOptions& options,
                    const std::function<std::optional<Assignment>()>& next,
                    const std::function<TimedResult(const Assignment&)>& work,
                    const std::function<void(const Assignment&, const TimedResult&)>& done);

/// Runs one job in a process of its own. `review` runs there after the job, and is not timed.
TimedResult run_isolated(const WorkerOptions& options, const std::function<RunResult()>& work,
                         const std::function<void(RunResult&)>& review = {});

unsigned usable_cores();

/// Runs `work` here, and measures it.
TimedResult timed(const std::function<RunResult()>& work);

}  // namespace weir::sim
