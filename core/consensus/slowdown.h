#pragma once

// A node that is short of processor time handles heartbeats late. If thousands of groups took that
// for a lost leader, their elections would make the heartbeats later still, and never end. So the
// groups' timeouts stretch with the delays that the node has lately seen.
//
// Only a delay that has ended counts, so the silence of a dead node stretches nothing.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "weir/io.h"

namespace weir::consensus {

/// By how much a node's Raft groups stretch their timeouts.
class Slowdown {
 public:
  static constexpr int kMax = 32;

  explicit Slowdown(Duration tick) : tick_(tick) {}

  /// Something that is due at every tick, the node's own or a peer's heartbeat, took `interval`.
  void observe(Duration interval, MonotonicTime now) {
    // Up to three ticks are well within any election timeout.
    if (interval <= 3 * tick_) return;
    const int needed = static_cast<int>(std::min<std::int64_t>(interval / tick_, kMax));
    if (needed < peak(now)) return;
    peak_ = needed;
    peaked_ = now;
  }

  /// One for a node with few groups, whose elections are not what delays it.
  [[nodiscard]] int factor(std::size_t groups, MonotonicTime now) const {
    constexpr std::size_t kGroupsForEachStep = 256;
    return static_cast<int>(std::min<std::size_t>(peak(now), 1 + groups / kGroupsForEachStep));
  }

 private:
  [[nodiscard]] int peak(MonotonicTime now) const {
    // Longer than the time between two declarations of quiescence, which come in bursts.
    constexpr Duration kHalfLife = std::chrono::seconds(10);
    const std::int64_t halvings = std::clamp<std::int64_t>((now - peaked_) / kHalfLife, 0, 16);
    return std::max(peak_ >> halvings, 1);
  }

  Duration tick_;
  int peak_ = 1;
  MonotonicTime peaked_;
};

}  // namespace weir::consensus
