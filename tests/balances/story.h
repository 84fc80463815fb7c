#pragma once

// One test of examples/balances that runs both in the simulator and on real processes: deposit,
// hand the partition off, repeat the deposit, write to the former owner, restart the new owner.

#include <functional>
#include <string>
#include <vector>

#include "weir/io.h"

namespace example {

/// Three nodes that have `Balances`, in either world.
struct Stage {
  /// The application's.
  weir::Environment environment;
  /// Of nodes 1, 2 and 3.
  std::vector<std::string> addresses;
  /// Kills the node without warning, and starts it again.
  std::function<void(weir::NodeId)> restart;
};

/// Runs as a task or a thread of the application, and reports to GoogleTest.
void tell_story(const Stage& stage);

}  // namespace example
