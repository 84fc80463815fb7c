#include "sim/workloads/pace.h"

#include <algorithm>

namespace weir::sim {

Pace::Pace(Stage& stage, const TaskPlan& task)
    : rng(stage.world.rng("task", task.salt)),
      stage_(stage),
      task_(task),
      began_(stage.world.now()) {}

bool Pace::next_round(Session& session) {
  const Plan& plan = stage_.plan;
  // A task that faults have held up gets as long again to catch up. An application's own
  // workload does all its rounds, as its invariants may count on them.
  const bool own = is_deployed(task_.workload) && task_.workload != Workload::instance;
  const Fork* fork = stage_.fork;
  const std::uint32_t rounds = task_.rounds + (fork != nullptr ? task_.spare_rounds : 0);
  if (round_ >= rounds || (!own && elapsed() > plan.duration + plan.busy())) return false;
  const Duration wait = ++round_ == 1 ? task_.start : Duration{};
  session.process().sleep(wait + rng.between({}, task_.rest) / (fork != nullptr ? fork->haste : 1));
  for (const Lull& lull : plan.lulls) {
    const Duration into = stage_.world.now() - stage_.origin - lull.at;
    if (into >= Duration{} && into < lull.lasts) session.process().sleep(lull.lasts - into);
  }
  return true;
}

const Operation& Pace::pick_earlier(const std::vector<const Operation*>& operations) {
  const std::size_t reach =
      rng.percent(50) ? std::min<std::size_t>(operations.size(), 6) : operations.size();
  return *operations[operations.size() - 1 - rng.below(reach)];
}

}  // namespace weir::sim
