#include "sim/sweep/reduce.h"

#include <fmt/core.h>

#include <utility>

#include "sim/plan/shrink.h"
#include "sim/run/run.h"

namespace weir::sim {

Reduction reduce(Reduction start, const WorkerOptions& options, Duration time_limit,
                 const std::function<void(const Reduction&)>& improved) {
  const auto end = std::chrono::steady_clock::now() + time_limit;
  Reduction best = start;
  shrink(start.plan, [&](const Plan& candidate) {
    best.out_of_time = std::chrono::steady_clock::now() >= end;
    if (best.out_of_time) return false;
    ++best.tries;
    std::optional<Failure> found =
        run_isolated(options, [&] { return run(candidate); }).result.failure;
    if (!found || found->check != best.failure.check || found->site != best.failure.site)
      return false;
    // Any two assertions share a name, but they are not the same bug.
    if (found->check == "assertion" && found->message != best.failure.message) return false;
    best.plan = candidate;
    best.failure = std::move(*found);
    improved(best);
    return true;
  });
  return best;
}

std::string size_of(const Plan& plan) {
  std::size_t tasks = 0;
  std::uint64_t rounds = 0;
  for (const ClientPlan& client : plan.clients) {
    tasks += client.tasks.size();
    for (const TaskPlan& task : client.tasks) rounds += task.rounds;
  }
  return fmt::format("nodes={} streams={} states={} tasks={} rounds={} faults={}", plan.all_nodes(),
                     plan.streams.size(), plan.states.size(), tasks, rounds, plan.faults.size());
}

}  // namespace weir::sim
