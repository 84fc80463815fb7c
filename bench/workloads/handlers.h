#pragma once

#include "bench/load.h"

namespace weir::bench {

/// Runs a handler with one state command and one publish on Weir and on Restate, in turn.
void compare_handlers(const Load& load, std::size_t rounds);

}  // namespace weir::bench
