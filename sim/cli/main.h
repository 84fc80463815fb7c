#pragma once

#include <vector>

#include "sim/plan/scenario.h"

namespace weir::sim {

/// The command line of `weir-sim` over these scenarios. Returns the exit status.
int main(int argc, const char* const* argv, const std::vector<Scenario>& scenarios);

}  // namespace weir::sim
