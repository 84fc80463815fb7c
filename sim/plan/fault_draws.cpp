#include "sim/plan/fault_draws.h"

#include <algorithm>
#include <utility>

#include "sim/plan/draw.h"

namespace weir::sim {

using namespace std::chrono_literals;

void FaultDraws::schedule(FaultPlan fault) {
  const auto place = std::ranges::upper_bound(plan.faults, fault.at, {}, &FaultPlan::at);
  plan.faults.insert(place, std::move(fault));
}

bool FaultDraws::lists(FaultKind kind) const {
  return scenario.fault_count.highest > 0 &&
         std::ranges::count(scenario.faults, kind, &FaultSpec::kind) > 0;
}

std::vector<NodeId> FaultDraws::some_nodes(std::uint32_t count) const {
  std::vector<NodeId> nodes;
  for (std::uint32_t node = 1; node <= plan.all_nodes(); ++node) {
    const std::uint32_t left = plan.all_nodes() - node + 1;
    if (draw::below(left) < count - nodes.size()) nodes.emplace_back(node);
  }
  return nodes;
}

FaultPlan FaultDraws::basic(FaultKind kind) const {
  FaultPlan fault{.kind = kind, .salt = draw::within({1, 9999})};
  fault.at = draw::between(0s, plan.duration * 9 / 10);
  fault.lasts = draw::between(1ms, draw::one_of<Duration>({30ms, 400ms, 1500ms, 4s}));
  return fault;
}

void FaultDraws::aim(FaultPlan& fault, Aim step) const {
  if (is_handoff_step(step) && !moves.empty()) {
    const FaultPlan cause = draw::one_of(moves);
    fault.at = cause.at;
    fault.on_catalog =
        cause.kind != FaultKind::handoff && step != Aim::replica_removal && draw::percent(50);
  } else if (step != Aim::sync && step != Aim::wide_sync && step != Aim::acknowledgement &&
             !is_handlers_step(step)) {
    // The step is rare, so wait for it from early on.
    fault.at = draw::between(0s, fault.at / 2);
  }
  fault.aim = step;
  fault.skip = draw::one_of({0U, 0U, 1U, 2U});
  if (draw::percent(50)) {
    const Duration round = 2 * (plan.disk.sync + plan.disk.access + plan.network.latency);
    fault.lag = Duration(draw::below(static_cast<std::uint64_t>(round.count())));
  }
}

}  // namespace weir::sim
