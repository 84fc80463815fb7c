#include <algorithm>

#include "scenarios/scenarios.h"

namespace weir::scenarios {

std::vector<sim::FaultSpec> usual_faults(const std::vector<sim::FaultSpec>& changes) {
  using enum sim::FaultKind;
  // A seed draws for them in this order.
  std::vector<sim::FaultSpec> faults{{clean_stop, 3},
                                     {flood, 1},
                                     {crash, 4},
                                     {power_cut, 4},
                                     {pause, 3},
                                     {client_crash, 2},
                                     {client_pause, 2},
                                     {partition, 5},
                                     {delay, 3},
                                     {reset, 3},
                                     {half_open, 2},
                                     {fragment, 2},
                                     {slow_reader, 2},
                                     {torn_write, 1},
                                     {lost_rename, 1},
                                     {sync_error, 1},
                                     {clock_drift, 1},
                                     {clock_jump, 1},
                                     {sim::FaultKind::handoff, 2},
                                     {handoff_abort, 1},
                                     {leader_transfer, 2},
                                     {sim::FaultKind::membership, 2},
                                     {wipe, 1},
                                     {truncated_file, 1},
                                     {deleted_file, 1},
                                     {unreadable_sector, 1},
                                     {spoiled_write, 1},
                                     {rollback, 1},
                                     {new_address, 1},
                                     {bit_rot, 1},
                                     {misdirected_write, 1},
                                     {disk_full, 1},
                                     {slow_disk, 1},
                                     {straggler, 3},
                                     {rebind, 1}};
  for (const sim::FaultSpec& change : changes) {
    const auto usual = std::ranges::find(faults, change.kind, &sim::FaultSpec::kind);
    if (usual == faults.end()) {
      faults.push_back(change);
    } else {
      *usual = change;
    }
  }
  std::erase_if(faults, [](const sim::FaultSpec& fault) { return fault.weight == 0; });
  return faults;
}

}  // namespace weir::scenarios
