#pragma once

#include "sim/plan/scenario.h"

namespace weir::sim {

/// For a plan that is being generated. Gives the scenario's namespaces, destinations and topic
/// levels names that are easy to mix up, and adds topics and filters that are near its own. A
/// second namespace gets all the streams and queues of the first.
void draw_vocabulary(Recipe& recipe);

}  // namespace weir::sim
