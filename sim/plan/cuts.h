#pragma once

// The ways to make a plan smaller. Each makes it strictly so, and a search over them ends.

#include <rapidcheck/Seq.h>

#include <span>

#include "sim/plan/plan.h"

namespace weir::sim {

struct Cuts {
  /// The largest come first. Each is made only when its turn comes, and may not be valid.
  rc::Seq<Plan> (*of)(const Plan& plan);
  /// Whether they remove steps, or clear the way for that.
  bool toward_fewer_steps = false;
};

/// In the order in which they are worth trying.
std::span<const Cuts> kinds_of_cuts();

}  // namespace weir::sim
