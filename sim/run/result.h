#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/base/probes.h"
#include "sim/checks/checks.h"
#include "sim/plan/names.h"

namespace weir::sim {

/// Indexed by `FaultKind`.
using FaultCounts = std::array<std::uint64_t, names_of(FaultKind{}).size()>;
/// Indexed by `Probe`.
using ProbeCounts = std::array<std::uint64_t, kProbeNames.size()>;

/// What one run did, or the sum of many.
struct Counts {
  std::uint64_t events = 0;
  Duration simulated{};
  /// Indexed by `Status`.
  std::array<std::uint64_t, 3> operations{};
  /// The plan's faults that took effect. A power cut that tears a write is one here, two below.
  std::uint64_t effective_faults = 0;
  FaultCounts faults{};
  CheckCounts checks{};
  ProbeCounts probes{};
  /// Of the turns of the nodes' loops. For many runs, the greatest.
  Duration longest_turn{};
  std::uint64_t largest_turn_bytes = 0;

  [[nodiscard]] std::uint64_t with_status(Status status) const {
    return operations[static_cast<std::size_t>(status)];
  }
};

struct RunResult {
  Counts counts;
  std::uint64_t trace_hash = 0;
  std::optional<Failure> failure;
};

}  // namespace weir::sim
