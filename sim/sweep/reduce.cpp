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

bool is_same_bug(const Failure& one, const Failure& other) {
  // All failed assertions share one name, and so do all crashes.
  const bool generic = one.check == "assertion" || one.check == "abort" || one.check == "no-effect";
  return one.check == other.check && one.site == other.site &&
         (!generic || one.message == other.message);
}

Plan as_it_went(Plan plan, const TimedResult& run) {
  const std::optional<Failure>& failure = run.result.failure;
  // A directed run waits for the faults that are not optional, and so would go otherwise.
  if (run.died || plan.directed || (failure && failure->check == "no-effect")) return plan;
  for (FaultPlan& fault : plan.faults) fault.optional = false;
  for (const std::uint32_t number : run.result.faults_without_effect)
    plan.faults.at(number).optional = true;
  return plan;
}

Reduction reduce(Reduction start, WorkerOptions options, Duration time_limit,
                 const std::function<void(const Reduction&)>& improved) {
  const auto end = std::chrono::steady_clock::now() + time_limit;
  if (start.failure.check == "endless-loop") options = with_short_watchdog(options, start);
  Reduction best = start;
  const auto still_fails = [&](const Plan& candidate) {
    ++best.tries;
    const TimedResult tried = run_isolated(options, [&] { return run(candidate); });
    const std::optional<Failure>& found = tried.result.failure;
    if (!found || !is_same_bug(*found, best.failure)) return false;
    best.plan = as_it_went(candidate, tried);
    best.failure = *found;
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
  for (const Lull& lull : plan.lulls)
    timed.emplace(lull.at, "no task begins a round for " + format_duration(lull.lasts));
  if (plan.upgrade_at > Duration()) timed.emplace(plan.upgrade_at, "the upgrade");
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
