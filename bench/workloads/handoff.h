#pragma once

#include <cstdint>
#include <filesystem>

namespace weir::bench {

/// Hands off a partition of 10 MiB and one of `large_bytes`, `rounds` times each, between real
/// processes under a writer, and prints the longest gaps between its acknowledgements.
void compare_handoffs(std::uint64_t large_bytes, std::size_t rounds,
                      const std::filesystem::path& data);

}  // namespace weir::bench
