#pragma once

#include <cstddef>

namespace weir::bench {

/// Prints the time to match a topic among a thousand filters and among `large`, `rounds` times.
/// Throws if a match is wrong.
void compare_filter_counts(std::size_t large, std::size_t rounds);

}  // namespace weir::bench
