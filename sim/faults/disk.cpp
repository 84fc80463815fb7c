#include "sim/faults/faults.h"

namespace weir::sim::faults {

void disk_full(ActiveFault& active) {
  for (const Machine* machine : active.machines()) {
    Drive& drive = machine->host().drive();
    const auto refusals = [machine, &drive] {
      return drive.failed_writes() + machine->writes_refused_for_space();
    };
    active.at_end([&active, &drive, refusals, before = refusals(),
                   ceiling = drive.fill(active.fault.free_bytes)] {
      drive.unfill(ceiling);
      if (refusals() > before) active.took_effect();
    });
  }
}

void slow_disk(ActiveFault& active) {
  for (const Machine* machine : active.machines()) {
    Drive& drive = machine->host().drive();
    drive.slowdown += active.fault.by;
    active.at_end([&active, &drive, before = drive.slowed_operations] {
      drive.slowdown -= active.fault.by;
      if (drive.slowed_operations > before) active.took_effect();
    });
  }
}

}  // namespace weir::sim::faults
