#pragma once

/// \file
/// Timers: messages that the broker publishes at a later time (docs/timers.md).

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "weir/message.h"

namespace weir {

/// The rules of a time zone. A timer keeps its own copy, so all replicas read its times alike.
struct TimeZone {
  /// From this instant on, local time is `offset` ahead of UTC.
  struct Shift {
    std::chrono::sys_seconds at;
    std::chrono::seconds offset{};
  };

  std::string name = "UTC";
  /// In the order of time. The first also holds before its instant. With none, the zone is UTC.
  std::vector<Shift> shifts{};
};

/// Reads a zone such as "Europe/Lisbon" from this machine's time zone database.
Result<TimeZone> time_zone(const std::string& name);

/// Recurring times, such as `Cron{"30 9 * * MON-FRI"}`.
struct Cron {
  /// Minute, hour, day of the month, month and day of the week. A sixth field, in front, gives the
  /// second.
  std::string expression;
  TimeZone zone{};
};

/// When a timer is due: at a time, after a delay, or again and again.
using When = std::variant<WallTime, Duration, Cron>;

/// On a message that a timer has published: the timer's id.
inline constexpr std::string_view kTimerHeader = "weir-timer";
/// Likewise, the time at which it was due, in microseconds since 1970.
inline constexpr std::string_view kDueHeader = "weir-due";

/// What `Client::schedule` gives.
struct Scheduled {
  WallTime due;
  /// An earlier call or try has set the timer, and this one has changed nothing. The timer may have
  /// fired, or been moved or cancelled, since.
  bool replayed = false;
};

/// A timer that has yet to fire, or that recurs.
struct PendingTimer {
  std::string id;
  /// When it fires next.
  WallTime due;
  Message message;
  /// Empty unless it recurs.
  std::string cron{};
  std::string zone{};
};

/// Some of a namespace's timers, the soonest first.
struct TimerPage {
  std::vector<PendingTimer> timers{};
  /// Where the next page begins. Absent after the last. A page may be empty though more follow.
  std::optional<std::string> next{};
  /// How many messages of timers that have fired some destination has yet to store.
  std::uint64_t undelivered = 0;
};

}  // namespace weir
