#pragma once

#include <cstdint>
#include <filesystem>

namespace weir::bench {

/// Writes, queries, restarts, hands off and upgrades a state of `bytes` on three real nodes, of
/// which `replicas` hold it. Prints the memory, elections and longest turn of the loop in each
/// phase, and what the state adds to a neighbour's writes. Throws if a value comes back wrong.
void measure_state(std::uint64_t bytes, std::uint32_t replicas, const std::filesystem::path& data);

}  // namespace weir::bench
