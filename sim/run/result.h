#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/probes.h"
#include "sim/checks/checks.h"
#include "sim/plan/names.h"
#include "sim/run/encounters.h"

namespace weir::sim {

/// Indexed by `FaultKind`.
using FaultCounts = std::array<std::uint64_t, names_of(FaultKind{}).size()>;
/// Indexed by `Probe`.
using ProbeCounts = std::array<std::uint64_t, kProbeNames.size()>;

/// What one run did, or the sum of many.
struct Counts {
  std::uint64_t events = 0;
  Duration simulated{};
  /// The part of that which was skipped as idle.
  Duration skipped{};
  /// Indexed by `Status`.
  std::array<std::uint64_t, 3> operations{};
  /// The plan's faults that took effect. A power cut that tears a write is one here, two below.
  std::uint64_t effective_faults = 0;
  FaultCounts faults{};
  CheckCounts checks{};
  ProbeCounts probes{};
  /// The publishes that had a subscriber.
  Portion live_publishes;
  /// Of a partition without a leader, in percent of the bound. For many runs, the greatest.
  std::uint64_t longest_failover_percent = 0;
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
  /// The numbers of the plan's faults that had no effect, from 0.
  std::vector<std::uint32_t> faults_without_effect{};
  /// For each `sometimes` that the run came to, how often its condition held.
  std::map<std::string, std::uint64_t> marks{};
  /// What is no failure, and yet worth a look.
  std::set<std::string> warnings{};
  /// When the faults began and, in a search, the situations up to their end.
  Duration origin{};
  std::vector<Encounter> encounters{};
};

}  // namespace weir::sim
