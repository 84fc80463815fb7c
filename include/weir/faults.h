#pragma once

/// \file
/// The faults that a scenario may inject. docs/simulator.md describes each one.

#include <cstdint>

namespace weir::sim {

/// A range from which each seed draws a number. Both ends are included.
struct Range {
  std::uint32_t lowest = 1;
  std::uint32_t highest = 1;
};

/// The kinds of fault. Plans and the manual spell them with hyphens. More may be added.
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

/// One kind of fault in `Scenario::faults`, and how often it is drawn.
struct FaultSpec {
  FaultKind kind = FaultKind::crash;
  /// This kind's share of the faults, in the seeds that switch it on.
  std::uint32_t weight = 1;
};

}  // namespace weir::sim
