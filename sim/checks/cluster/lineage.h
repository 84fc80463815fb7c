#pragma once

// The trace, arranged by log position. Replicas repeat themselves and one another, so each position
// keeps its first report; `convergence` shows that the rest agree with it.

#include <boost/container/flat_map.hpp>

#include <map>
#include <utility>

#include "sim/checks/evidence.h"

namespace weir::sim {

/// A group's time as the owner of a partition.
struct Tenure {
  /// Null for the first owner.
  const Report* activation = nullptr;
  /// Its freezes and thaws.
  std::map<LogIndex, const Report*> steps;

  [[nodiscard]] Epoch epoch() const;
  /// The freeze in force just before this index, if any.
  [[nodiscard]] const Report* freeze_before(LogIndex index) const;
};

struct Lineage {
  explicit Lineage(const Evidence& evidence);

  /// An empty tenure for a group that has taken no step.
  [[nodiscard]] const Tenure& tenure(GroupId group) const;
  /// The catalog's report of this decision, if it was made.
  [[nodiscard]] const Report* decision(HandoffId handoff, trace::Decision which) const;

  std::map<GroupId, Tenure> tenures;
  boost::container::flat_map<GroupId, boost::container::flat_map<LogIndex, const Report*>> applied;
  std::map<std::pair<HandoffId, trace::Decision>, const Report*> decisions;

 private:
  Tenure uneventful_;
};

/// The fields of a freeze, thaw or activation. Null for any other report.
const trace::HandoffStep* step_of(const Report& report);

}  // namespace weir::sim
