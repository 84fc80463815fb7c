#pragma once

// The commands and queries of a namespace's schedule, which holds its timers. A command is a run of
// `TimerStep`, and its result the run of their `TimerVerdict`. A lone step's error is the
// command's.

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "core/wire/stream.h"
#include "weir/schedule.h"

namespace weir {

void serialize(auto& archive, TimeZone::Shift& shift) { archive(shift.at, shift.offset); }

void serialize(auto& archive, TimeZone& zone) { archive(zone.name, zone.shifts); }

void serialize(auto& archive, Cron& cron) { archive(cron.expression, cron.zone); }

void serialize(auto& archive, PendingTimer& timer) {
  archive(timer.id, timer.due, timer.message, timer.cron, timer.zone);
}

void serialize(auto& archive, TimerPage& page) {
  archive(page.timers, page.next, page.undelivered);
}

}  // namespace weir

namespace weir::wire {

inline constexpr std::string_view kScheduleName = "$schedule";

/// Sets a timer, with both `when` and `message`; moves it, with `when` alone; or cancels it.
struct TimerStep {
  std::string id;
  std::optional<When> when{};
  /// One encoded message, or empty.
  Bytes message{};
  void serialize(auto& archive) { archive(id, when, message); }
};

/// When the timer is due or, if it is cancelled, was due. Nothing if there is no such timer.
using TimerVerdict = Stepped<std::optional<WallTime>>;

/// The only query. Its answer is a `TimerPage`.
struct ListTimers {
  std::string from{};
  void serialize(auto& archive) { archive(from); }
};

}  // namespace weir::wire
