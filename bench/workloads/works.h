#pragma once

// The kinds of work that any broker can be given. Each throws if what it reads back is wrong.

#include <cstdint>
#include <filesystem>

#include "bench/peers/brokers.h"

namespace weir::bench {

inline constexpr traffic::Shape kSmallWork{2'000'000, 128, 50, 16};
inline constexpr traffic::Shape kLargeWork{500'000, 1024, 50, 16};
inline constexpr traffic::Shape kKafkaWork{2'000'000, 128, 1, 10'000};

traffic::Sample publish_to(Store& store, const traffic::Shape& shape);
/// Checks that the stream holds just what `shape` has published. The latency is a page's.
traffic::Sample read_back(Store& store, const traffic::Shape& shape);
/// One publisher, whose messages count as settled once every subscriber has them.
traffic::Sample fan_out(Relay& relay, const traffic::Shape& shape, std::size_t subscribers);

/// Syncs per second of one sector at a time, in a file that has been written before.
double bare_sync_rate(const std::filesystem::path& data, std::uint64_t syncs);

}  // namespace weir::bench
