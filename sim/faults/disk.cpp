#include "sim/faults/faults.h"

namespace weir::sim::faults {

void disk_full(Strike& strike) {
  for (const Server* server : strike.servers) {
    Drive& drive = server->host().drive();
    const auto refusals = [server, &drive] {
      return drive.failed_writes() + server->writes_refused_for_space();
    };
    strike.at_end([&strike, &drive, refusals, before = refusals(),
                   ceiling = drive.fill(strike.fault.free_bytes)] {
      drive.unfill(ceiling);
      if (refusals() > before) strike.took_effect();
    });
  }
}

void slow_disk(Strike& strike) {
  for (const Server* server : strike.servers) {
    Drive& drive = server->host().drive();
    drive.slowdown += strike.fault.by;
    strike.at_end([&strike, &drive, before = drive.slowed_operations] {
      drive.slowdown -= strike.fault.by;
      if (drive.slowed_operations > before) strike.took_effect();
    });
  }
}

}  // namespace weir::sim::faults
