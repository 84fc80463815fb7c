#pragma once

#include "bench/load.h"

namespace weir::bench {

/// Durable publishes on 50 connections with one in flight on each: over HTTP, and from Weir's
/// client.
void compare_http(const Load& load, std::size_t rounds);

}  // namespace weir::bench
