#pragma once

#include <cstdint>

#include "weir/types.h"

namespace weir::sim {

/// A machine's clocks, as functions of the true time since the world began.
class HostClock {
 public:
  [[nodiscard]] Duration monotonic(Duration time) const {
    const Duration span = time - since_;
    return reading_ + (rate_ == kMillion ? span : span * rate_ / kMillion);
  }
  [[nodiscard]] WallTime wall(Duration time) const { return wall_origin_ + monotonic(time); }

  /// The true time in which this clock advances by at least `span`, at its present rate.
  [[nodiscard]] Duration true_span(Duration span) const {
    if (rate_ == kMillion) return span;
    return span / rate_ * kMillion + (span % rate_ * kMillion + Duration(rate_ - 1)) / rate_;
  }

  /// From `time` on, the clocks run this many parts per million fast, or slow if negative.
  void set_drift(Duration time, std::int64_t ppm) {
    reading_ = monotonic(time);
    since_ = time;
    rate_ = kMillion + ppm;
  }
  void jump_wall(Duration by) { wall_origin_ += by; }

 private:
  static constexpr std::int64_t kMillion = 1'000'000;

  Duration since_{};
  Duration reading_{};
  std::int64_t rate_ = kMillion;
  WallTime wall_origin_{std::chrono::seconds(1'700'000'000)};
};

}  // namespace weir::sim
