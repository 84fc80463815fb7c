#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "weir/types.h"

namespace weir::sim {

/// A machine's clocks, as functions of the true time since the world began.
class HostClock {
 public:
  [[nodiscard]] Duration monotonic(Duration time) const {
    const Duration span = time - since_;
    if (rate_ == kMillion) return reading_ + span;
    return reading_ + span / kMillion * rate_ + span % kMillion * rate_ / kMillion;
  }
  [[nodiscard]] WallTime wall(Duration time) const { return wall_origin_ + monotonic(time); }

  /// The true time in which this clock advances by at least `span`, at its present rate.
  [[nodiscard]] Duration true_span(Duration span) const {
    if (rate_ == kMillion) return span;
    return span / rate_ * kMillion + (span % rate_ * kMillion + Duration(rate_ - 1)) / rate_;
  }

  /// From `time` on, the clocks run this many parts per million fast, or slow if negative.
  void set_drift(Duration time, std::int64_t ppm) {
    drifts_ = drifts(time);
    reading_ = monotonic(time);
    since_ = time;
    rate_ = kMillion + ppm;
  }
  void jump_wall(Duration by) {
    wall_origin_ += by;
    (by < Duration() ? jumped_back_ : jumped_ahead_) += by;
  }

  /// Bounds on how far the wall clock has been ahead of true time, up to `time`.
  [[nodiscard]] std::pair<Duration, Duration> wall_errors(Duration time) const {
    const auto [least, most] = drifts(time);
    return {least + jumped_back_, most + jumped_ahead_};
  }

 private:
  static constexpr std::int64_t kMillion = 1'000'000;

  /// The least and the most that drift has added so far. Each lies where the rate changed, or now.
  [[nodiscard]] std::pair<Duration, Duration> drifts(Duration time) const {
    const Duration drift = monotonic(time) - time;
    return {std::min(drifts_.first, drift), std::max(drifts_.second, drift)};
  }

  std::pair<Duration, Duration> drifts_{};
  Duration jumped_back_{};
  Duration jumped_ahead_{};
  Duration since_{};
  Duration reading_{};
  std::int64_t rate_ = kMillion;
  WallTime wall_origin_{std::chrono::seconds(1'700'000'000)};
};

}  // namespace weir::sim
