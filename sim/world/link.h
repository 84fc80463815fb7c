#pragma once

#include <cstddef>
#include <cstdint>

#include "sim/world/rng.h"

namespace weir::sim {

/// A host's number in its world.
using HostId = Number<struct HostIdTag>;

struct NetworkSpeed {
  /// Each packet takes from half of this to all of it.
  Duration latency = std::chrono::microseconds(200);
  /// The bytes that a connection holds in one direction before the writer's own buffer fills.
  std::size_t window_bytes = std::size_t{64} << 10U;
};

/// The path from one host to another. Faults set its conditions, and read what they did.
struct Link {
  Rng rng;

  /// While above zero nothing passes. Changed through `Fabric::cut` and `Fabric::heal`.
  int cuts = 0;
  /// Each packet takes up to this much longer.
  Duration extra_delay{};
  /// While above zero, bytes are delivered in pieces of any size.
  int fragmenting = 0;
  /// While above zero, the receiver takes a few bytes at a time and rests in between.
  int slow_readers = 0;

  std::uint64_t stalled = 0;
  std::uint64_t delayed = 0;
  std::uint64_t fragmented = 0;
  std::uint64_t read_slowly = 0;
  std::uint64_t bytes_sent = 0;

  Duration travel_time(const NetworkSpeed& speed) {
    const Duration usual = rng.between(speed.latency / 2, speed.latency);
    if (extra_delay == Duration{}) return usual;
    ++delayed;
    return usual + rng.between({}, extra_delay);
  }
};

}  // namespace weir::sim
