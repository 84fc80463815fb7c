#pragma once

// Each function does its damage, arranges its own end, and reports when it has had an effect.

#include "sim/faults/injector.h"

namespace weir::sim::faults {

void crash(Strike& strike);
void power_cut(Strike& strike);
void clean_stop(Strike& strike);
void pause(Strike& strike);
void new_address(Strike& strike);
void client_crash(Strike& strike);
void client_pause(Strike& strike);
void sync_error(Strike& strike);
void clock_drift(Strike& strike);
void clock_jump(Strike& strike);

void disk_full(Strike& strike);
void slow_disk(Strike& strike);
void wipe(Strike& strike);
void rollback(Strike& strike);
void changed_memory(Strike& strike);
void spoiled_write(Strike& strike);
/// The faults for which `hits_files` holds.
void damage_files(Strike& strike);
/// Whether it loses data, and the cluster is not yet promised to survive that.
bool must_wait(Strike& strike);

void partition(Strike& strike);
void delay(Strike& strike);
void reset(Strike& strike);
void half_open(Strike& strike);
void fragment(Strike& strike);
void slow_reader(Strike& strike);
void straggler(Strike& strike);
void flood(Strike& strike);

void handoff(Strike& strike);
void handoff_abort(Strike& strike);
void leader_transfer(Strike& strike);
void membership(Strike& strike);
void rebind(Strike& strike);

/// The three faults of a fake.
void outside(Strike& strike);

}  // namespace weir::sim::faults
