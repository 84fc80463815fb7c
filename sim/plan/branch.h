#pragma once

#include <cstdint>
#include <vector>

#include "sim/plan/scenario.h"

namespace weir::sim {

/// Where a run is to leave the way of an earlier one.
struct Branch {
  /// Since the world began, and since the faults did.
  Duration time{};
  Duration into_faults{};
  std::uint64_t salt = 0;
};

/// The plan of the seed, with each branch in turn: a fork and, mostly, new faults that crowd in
/// after it, in place of the later ones.
Plan generate(const Scenario& scenario, std::uint64_t seed, const std::vector<Branch>& branches);

}  // namespace weir::sim
