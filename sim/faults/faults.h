#pragma once

// Each function does its damage, arranges its own end, and reports when it has had an effect.
// Those that need the broker's files, protocol or commands are in sim/hosts and sim/workloads.

#include "sim/faults/injector.h"

namespace weir::sim::faults {

void crash(ActiveFault& active);
void power_cut(ActiveFault& active);
void clean_stop(ActiveFault& active);
void pause(ActiveFault& active);
void new_address(ActiveFault& active);
void client_crash(ActiveFault& active);
void client_pause(ActiveFault& active);
void sync_error(ActiveFault& active);
void clock_drift(ActiveFault& active);
void clock_jump(ActiveFault& active);

void disk_full(ActiveFault& active);
void slow_disk(ActiveFault& active);
void wipe(ActiveFault& active);
void rollback(ActiveFault& active);
void changed_memory(ActiveFault& active);
void spoiled_write(ActiveFault& active);
/// The faults for which `hits_files` holds.
void damage_files(ActiveFault& active);
/// The faults for which `loses_data` holds, when they hit a deployment's processes.
void lose_data(ActiveFault& active);
/// Whether it loses data, and the cluster is not yet promised to survive that.
bool must_wait(ActiveFault& active);

void partition(ActiveFault& active);
void delay(ActiveFault& active);
void reset(ActiveFault& active);
void half_open(ActiveFault& active);
void fragment(ActiveFault& active);
void slow_reader(ActiveFault& active);
void straggler(ActiveFault& active);
void flood(ActiveFault& active);

void handoff(ActiveFault& active);
void handoff_abort(ActiveFault& active);
void leader_transfer(ActiveFault& active);
void membership(ActiveFault& active);
void rebind(ActiveFault& active);

/// The three faults of a fake.
void outside(ActiveFault& active);

}  // namespace weir::sim::faults
