#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "sim/world/scheduler.h"

namespace weir::sim {

/// Skips the time in which a world only keeps watch, by a leap that its processes cannot tell from
/// a pause of the whole world. docs/simulator.md has the rules.
class Idleness {
 public:
  explicit Idleness(Scheduler& scheduler) : scheduler_(scheduler) {}

  /// When `look` is to be called next.
  [[nodiscard]] Duration next_look() const { return next_look_; }
  /// Announces a leap, or makes one. No leap goes beyond `limit`.
  void look(Duration limit);

  /// The world has something to get over, and is not idle before this time.
  void keep_awake_until(Duration time) { awake_until_ = std::max(awake_until_, time); }

  /// No time is skipped while this is set.
  bool suspended = false;
  /// Told how long each leap was. A world without it skips no time.
  std::function<void(Duration)> on_leap;

 private:
  /// Where a leap from now would end, if one is worth making.
  [[nodiscard]] std::optional<Duration> destination(Duration limit) const;

  Scheduler& scheduler_;
  Duration next_look_{};
  Duration awake_until_{};
  /// Where the last leap ended.
  std::optional<Duration> landed_;
};

}  // namespace weir::sim
