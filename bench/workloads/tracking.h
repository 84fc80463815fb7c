#pragma once

#include <cstddef>

#include "bench/load.h"

namespace weir::bench {

/// Prints, for an application on a real node: round trips of requests, messages handled, and how
/// soon an idle tracker wakes. Each stands beside the plain publishes that it is made of. Throws if
/// a reply is wrong, a message is not handled once and in order, or an idle tracker fetches.
void measure_tracking(const Load& load, std::size_t rounds);

}  // namespace weir::bench
