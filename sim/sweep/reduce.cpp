#include "sim/sweep/reduce.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "sim/plan/duration.h"
#include "sim/plan/shrink.h"
#include "sim/run/run.h"

namespace weir::sim {
namespace {

/// All failed assertions share one name, and so do all crashes, so the name alone does not identify
/// a bug.
bool is_same_bug(const Failure& one, const Failure& other) {
  const bool generic = one.check == "assertion" || one.check == "abort";
  return one.check == other.check && one.site == other.site &&
         (!generic || one.message == other.message);
}

/// A try that hangs costs all of the watchdog's time. So the watchdog is cut to several times what
/// the run needed to reach its endless loop.
WorkerOptions with_short_watchdog(WorkerOptions options, const Reduction& hung) {
  using namespace std::chrono_literals;
  const Halt halt{hung.failure.event, [] { throw Failure{"halted", {}}; }};
  const TimedResult before =
      run_isolated(options, [&] { return run(hung.plan, nullptr, nullptr, halt); });
  if (before.died) return options;
  const auto needed = std::chrono::ceil<std::chrono::milliseconds>(before.processor_time);
  options.watchdog = std::min(options.watchdog, 5 * needed + 300ms);
  return options;
}

}  // namespace

Reduction reduce(Reduction start, WorkerOptions options, Duration time_limit,
                 const std::function<void(const Reduction&)>& improved) {
  const auto end = std::chrono::steady_clock::now() + time_limit;
  if (start.failure.check == "endless-loop") options = with_short_watchdog(options, start);
  Reduction best = start;
  const auto still_fails = [&](const Plan& candidate) {
    ++best.tries;
    std::optional<Failure> found =
        run_isolated(options, [&] { return run(candidate); }).result.failure;
    if (!found || !is_same_bug(*found, best.failure)) return false;
    best.plan = candidate;
    best.failure = std::move(*found);
    improved(best);
    return true;
  };
  shrink(start.plan, still_fails,
         [&] { return best.out_of_time = std::chrono::steady_clock::now() >= end; });
  return best;
}

std::string size_of(const Plan& plan) {
  std::size_t tasks = 0;
  for (const ClientPlan& client : plan.clients) tasks += client.tasks.size();
  return fmt::format("steps={} faults={} tasks={} clients={} nodes={}", plan.steps(),
                     plan.faults.size(), tasks, plan.clients.size(), plan.all_nodes());
}

std::vector<std::string> steps_of(const Plan& plan) {
  std::multimap<Duration, std::string> timed;
  for (std::size_t client = 0; client < plan.clients.size(); ++client) {
    for (const TaskPlan& task : plan.clients[client].tasks) {
      timed.emplace(task.start, fmt::format("c{}: {}{}{}, {} round{}", client + 1,
                                            name(task.workload), task.name.empty() ? "" : " ",
                                            task.name, task.rounds, task.rounds == 1 ? "" : "s"));
    }
  }
  for (const FaultPlan& fault : plan.faults) timed.emplace(fault.at, describe(fault));
  for (const NodeId node : plan.left_down) {
    timed.emplace(plan.duration, fmt::format("n{} is left {}", node, name(plan.left_as)));
  }
  std::vector<std::string> lines;
  for (const auto& [time, text] : timed) {
    lines.push_back(fmt::format("from {:<7} {}", format_duration(time), text));
  }
  if (plan.has_closing_writes()) {
    lines.emplace_back("at the end   each client writes to each partition");
  }
  if (plan.final_power_cut) lines.emplace_back("at the end   every node loses power");
  return lines;
}

}  // namespace weir::sim
