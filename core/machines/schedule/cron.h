#pragma once

#include <bitset>
#include <chrono>
#include <optional>
#include <string_view>

#include "weir/schedule.h"

namespace weir::schedule {

/// The local times that a cron expression names.
class CronTimes {
 public:
  static Result<CronTimes> parse(std::string_view expression);

  /// The first instant after `after`. Nothing if there is none, as on 30 February.
  ///
  /// With chosen hours, a time that a shift of the zone repeats comes once, and one that it skips
  /// comes at the shift. With `*` for the hours, times come as the local clock shows them.
  [[nodiscard]] std::optional<WallTime> next(WallTime after, const TimeZone& zone) const;

 private:
  using Values = std::bitset<64>;
  using LocalTime = std::chrono::local_seconds;

  [[nodiscard]] bool has(std::chrono::local_days day) const;
  [[nodiscard]] std::optional<LocalTime> first_from(LocalTime from) const;

  Values seconds_, minutes_, hours_, days_, months_, weekdays_;
  bool chosen_hours_ = false;
  /// Both kinds of day are chosen, and either will do.
  bool either_day_ = false;
};

/// Checks that the shifts are few, in order, and of less than a day.
Result<void> check_zone(const TimeZone& zone);

}  // namespace weir::schedule
