#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "sim/checks/evidence.h"

namespace weir::sim {

struct Stage;

/// Finds the longest time for which a partition had no leader, though most of its members were
/// serving and sound, and no fault slowed them or kept them apart.
class FailoverWatch {
 public:
  /// To be called between events, as often as one likes.
  void look(Stage& stage);

  /// Counts the faults in force that may rightly keep a group from electing.
  int hindrances = 0;
  /// The nodes that are left running, and can take no part in an election.
  std::set<NodeId> isolated;

 private:
  struct Vacancy {
    Duration since;
    /// The sum of its serving members' starts. A member that has just come must be heard first.
    std::uint64_t boots = 0;
  };

  Duration next_look_{};
  std::map<PartitionId, Vacancy> vacancies_;
};

}  // namespace weir::sim
