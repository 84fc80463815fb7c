#pragma once

/// \file
/// Strongly typed numbers, and time.

#include <chrono>
#include <compare>
#include <cstdint>

namespace weir {

/// An unsigned number that converts to no other kind of number.
template <class Tag>
struct Number {
  std::uint64_t value = 0;

  constexpr Number() = default;
  constexpr explicit Number(std::uint64_t initial) : value(initial) {}

  friend constexpr auto operator<=>(Number, Number) = default;
  friend constexpr Number operator+(Number a, std::uint64_t b) { return Number(a.value + b); }
  friend constexpr Number operator-(Number a, std::uint64_t b) { return Number(a.value - b); }
  friend constexpr std::uint64_t operator-(Number a, Number b) { return a.value - b.value; }
  constexpr Number& operator++() {
    ++value;
    return *this;
  }
};

/// A node's number in its cluster, from 1.
using NodeId = Number<struct NodeIdTag>;
/// A message's place in its partition, from 0.
using Offset = Number<struct OffsetTag>;
/// Counts the sets of replicas that have owned a partition: 1 at creation, and one more with each
/// handoff.
using Epoch = Number<struct EpochTag>;
/// Names a handoff. Later handoffs have higher numbers.
using HandoffId = Number<struct HandoffIdTag>;

/// A span of time. Coarser `std::chrono` durations convert to it.
using Duration = std::chrono::microseconds;
/// A time that never goes back. Its origin means nothing, and differs between processes.
using MonotonicTime = std::chrono::time_point<std::chrono::steady_clock, Duration>;
/// Time since 1970. May jump either way.
using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

}  // namespace weir
