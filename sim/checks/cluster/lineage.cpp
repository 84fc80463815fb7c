#include "sim/checks/cluster/lineage.h"

namespace weir::sim {

Epoch Tenure::epoch() const {
  return activation == nullptr ? Epoch(1) : step_of(*activation)->route.epoch;
}

const Report* Tenure::freeze_before(LogIndex index) const {
  const auto next = steps.lower_bound(index);
  if (next == steps.begin()) return nullptr;
  const Report* last = std::prev(next)->second;
  return std::holds_alternative<trace::Frozen>(last->event) ? last : nullptr;
}

Lineage::Lineage(const Evidence& evidence) {
  for (const Report& report : evidence.reports) {
    if (const auto* entry = std::get_if<trace::Applied>(&report.event)) {
      applied[entry->group].try_emplace(entry->index, &report);
    } else if (const auto* decided = std::get_if<trace::HandoffDecided>(&report.event)) {
      decisions.try_emplace({decided->handoff, decided->decision}, &report);
    } else if (const trace::HandoffStep* step = step_of(report)) {
      Tenure& owner = tenures[step->route.group];
      if (!std::holds_alternative<trace::Activated>(report.event)) {
        owner.steps.try_emplace(step->index, &report);
      } else if (owner.activation == nullptr) {
        owner.activation = &report;
      }
    }
  }
}

const Tenure& Lineage::tenure(GroupId group) const {
  const auto found = tenures.find(group);
  return found == tenures.end() ? uneventful_ : found->second;
}

const Report* Lineage::decision(HandoffId handoff, trace::Decision which) const {
  const auto found = decisions.find({handoff, which});
  return found == decisions.end() ? nullptr : found->second;
}

const trace::HandoffStep* step_of(const Report& report) {
  if (const auto* frozen = std::get_if<trace::Frozen>(&report.event)) return frozen;
  if (const auto* thawed = std::get_if<trace::Thawed>(&report.event)) return thawed;
  return std::get_if<trace::Activated>(&report.event);
}

}  // namespace weir::sim
