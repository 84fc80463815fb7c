#pragma once

// What a scenario's seeds draw from. docs/simulator.md describes each fault.

#include <cstdint>

namespace weir::sim {

/// Both ends included.
struct Range {
  std::uint32_t lowest = 1;
  std::uint32_t highest = 1;
};

/// More may be added.
enum class FaultKind : std::uint8_t {
  crash,
  power_cut,
  pause,
  client_crash,
  client_pause,
  partition,
  delay,
  reset,
  half_open,
  fragment,
  slow_reader,
  torn_write,
  lost_rename,
  sync_error,
  clock_drift,
  clock_jump,
  handoff,
  handoff_abort,
  leader_transfer,
  membership,
  wipe,
  bit_rot,
  misdirected_write,
  disk_full,
  slow_disk,
  straggler,
  rebind,
  service_delay,
  service_failure,
  lost_reply,
  clean_stop,
  flood,
  truncated_file,
  deleted_file,
  unreadable_sector,
  spoiled_write,
  rollback,
  changed_memory,
  new_address,
};

struct FaultSpec {
  FaultKind kind = FaultKind::crash;
  /// Its share of the draws, in the seeds that switch it on.
  std::uint32_t weight = 1;
};

}  // namespace weir::sim
