#pragma once

#include <vector>

#include "sim/plan/scenario.h"

namespace weir::scenarios {

/// The usual mix of faults, with other weights for some. A weight of 0 leaves one out.
std::vector<sim::FaultSpec> usual_faults(const std::vector<sim::FaultSpec>& changes);

sim::Scenario streams();
sim::Scenario handoff();
sim::Scenario state();
sim::Scenario membership();
sim::Scenario queues();
sim::Scenario subscriptions();
sim::Scenario tracking();
sim::Scenario requests();
sim::Scenario services();
sim::Scenario parts();
sim::Scenario timers();
sim::Scenario repeats();
sim::Scenario lanes();
sim::Scenario growth();
sim::Scenario mqtt();
sim::Scenario kafka();
sim::Scenario http();
sim::Scenario safety_only();
sim::Scenario everything();
sim::Scenario large();
sim::Scenario long_lived();

/// All but `large` and `long`, whose runs cost many times as much.
inline std::vector<sim::Scenario> all() {
  return {streams(),  handoff(),  state(), membership(),  queues(),    subscriptions(), tracking(),
          requests(), services(), parts(), timers(),      repeats(),   lanes(),         growth(),
          mqtt(),     kafka(),    http(),  safety_only(), everything()};
}

}  // namespace weir::scenarios
