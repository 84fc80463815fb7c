#include "sim/plan/branch.h"

#include <algorithm>
#include <utility>

#include "sim/plan/generate/draw.h"
#include "sim/plan/generate/fault_draws.h"
#include "sim/plan/generate/faults.h"
#include "sim/world/rng.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kForkOnlyPercent = 20;
constexpr std::uint32_t kMostHaste = 8;
/// Faults that crowd together must be short, or they leave nothing running.
constexpr Duration kLongestFault = 1500ms;

/// A plan's settings were drawn to suit its kinds of fault, and its changes of membership each
/// other.
bool suits(const Family& scenario, const Plan& first, const FaultPlan& fault) {
  if (fault.kind == FaultKind::membership) return false;
  if (fault.process.empty() && loses_data(fault.kind) && !first.reshapes_cluster()) return false;
  return first.has(fault.kind) || (!scenario.recipe && !loses_data(fault.kind));
}

/// As many as the deployment allows, so that there is work left after a late branch.
void add_spare_rounds(const Deployed& deployed, Plan& plan) {
  const auto fill = [&plan](Workload workload, const auto& part) {
    std::vector<TaskPlan*> tasks;
    std::uint32_t rounds = 0;
    for (ClientPlan& client : plan.clients) {
      for (TaskPlan& task : client.tasks) {
        if (task.workload != workload || task.name != part.name) continue;
        tasks.push_back(&task);
        rounds += task.rounds;
      }
    }
    for (; rounds < part.rounds.highest; ++rounds) ++tasks.at(rounds % tasks.size())->spare_rounds;
  };
  for (const auto& each : deployed.workloads) fill(Workload::custom, each);
  for (const auto& each : deployed.clients) fill(Workload::own_client, each);
}

/// Draws the faults of another seed, and moves them into a short time from `from`.
void add_faults(const Family& scenario, const Plan& first, Plan& plan, Duration from) {
  Plan other = first;
  other.faults.clear();
  other.duration = first.busy();
  other.lulls.clear();
  generate_faults(scenario, other);
  const auto crowd = draw::one_of<Duration>({50ms, 500ms, 1500ms});
  const Duration earliest = other.faults.empty() ? 0s : other.faults.front().at;
  // A scenario that has chosen its number of faults may be promised to survive no more.
  const Range usual = Scenario().fault_count;
  const bool counted = !scenario.recipe && (scenario.fault_count.lowest != usual.lowest ||
                                            scenario.fault_count.highest != usual.highest);
  const std::size_t most = std::max<std::size_t>(first.faults.size(), scenario.fault_count.highest);
  for (FaultPlan& fault : other.faults) {
    if (!suits(scenario, first, fault) || (counted && plan.faults.size() >= most)) continue;
    fault.at = from + (fault.at - earliest) / 1ms * (crowd / 1ms) / (other.duration / 1ms) * 1ms;
    fault.lasts = std::min(fault.lasts, draw::between(1ms, kLongestFault));
    fault.optional = true;
    FaultDraws{scenario, plan}.schedule(std::move(fault));
  }
  plan.forks.back().lasts = crowd + 500ms;
}

Plan draw_branch(const Family& scenario, const Plan& first, Plan plan, const Branch& branch) {
  plan.forks.push_back({branch.time, static_cast<std::uint32_t>(branch.salt)});
  // The built-in workloads are dense as they are, and their plans' processors are drawn to suit.
  if (plan.deploys()) plan.forks.back().haste = draw::within({1, kMostHaste});
  if (draw::percent(kForkOnlyPercent)) return plan;
  std::erase_if(plan.faults, [&](const FaultPlan& fault) {
    return fault.optional && fault.at > branch.into_faults && fault.kind != FaultKind::membership;
  });
  add_faults(scenario, first, plan,
             std::chrono::ceil<std::chrono::milliseconds>(branch.into_faults));
  return plan;
}

}  // namespace

Plan generate(const Scenario& scenario, std::uint64_t seed, const std::vector<Branch>& branches) {
  Plan first = generate(scenario, seed);
  if (branches.empty()) return first;
  const Family family = family_of(scenario);
  Plan plan = first;
  add_spare_rounds(family.deployed, plan);
  for (const Branch& branch : branches) {
    plan = run_generator(mix(seed, branch.salt),
                         [&] { return draw_branch(family, first, std::move(plan), branch); });
  }
  return plan;
}

}  // namespace weir::sim
