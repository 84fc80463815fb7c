#pragma once

#include <cstddef>
#include <cstdint>

#include "bench/load.h"

namespace weir::bench {

/// Gives a real node this many partitions, at least 100. Compares a restart's memory with the
/// running memory, publishing over many partitions with publishing over ten, and a `bind` with one
/// on a nearly empty node. Throws if a message is lost or misplaced.
void measure_partitions(std::uint32_t partitions, const Load& load, std::size_t rounds);

}  // namespace weir::bench
