#pragma once

#include <cstddef>

#include "bench/load.h"

namespace weir::bench {

/// Prints the rates of a publisher and its subscribers on a real node, with and without one more
/// that has stopped reading, `rounds` times. Throws unless the others get every message in order
/// and the stopped one is told that it was too slow.
void compare_subscribers(const Load& load, std::size_t rounds);

}  // namespace weir::bench
