// The replicas of a group, and one replica before and after a restart, agree at every index.

#include "sim/checks/checks.h"

namespace weir::sim {

void check_convergence(const Case& run, Judge& judge) {
  std::map<std::pair<GroupId, LogIndex>, const Report*> steps;
  for (const Report& report : run.evidence.reports) {
    if (const auto* applied = std::get_if<trace::Applied>(&report.event)) {
      const Report* first = run.lineage.applied.at(applied->group).at(applied->index);
      if (first == &report) continue;
      judge.expect(std::get<trace::Applied>(first->event).digest == applied->digest,
                   {first, &report},
                   "The replicas of partition={} had two different states at index {}.",
                   applied->partition, applied->index);
    } else if (const auto* diverged = std::get_if<trace::Diverged>(&report.event)) {
      judge.expect(false, {&report},
                   "Node {} found that it differs from its leader at index {} of partition={}.",
                   report.node, diverged->index, diverged->partition);
    } else if (const trace::HandoffStep* step = step_of(report)) {
      const Report* first =
          steps.try_emplace({step->route.group, step->index}, &report).first->second;
      if (first == &report) continue;
      const trace::HandoffStep& other = *step_of(*first);
      judge.expect(
          first->event.index() == report.event.index() && other.route == step->route &&
              other.handoff == step->handoff && other.digest == step->digest,
          {first, &report},
          "The replicas of partition={} took two different steps of a handoff at index {}.",
          step->route.partition, step->index);
    }
  }
}

}  // namespace weir::sim
