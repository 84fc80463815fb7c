#pragma once

// What `weir schedule` can ask for.

#include <cstdint>
#include <optional>
#include <string>

#include "weir/schedule.h"

namespace weir::cli {

/// What --delay, --at, --cron and --zone have given.
struct TimerFlags {
  std::optional<When> when;
  std::optional<TimeZone> zone;

  /// There must be a `when`.
  [[nodiscard]] When time() const {
    const auto* cron = std::get_if<Cron>(&when.value());
    return cron != nullptr && zone ? Cron{cron->expression, *zone} : *when;
  }
};

struct ListTimers {
  std::uint64_t count = 100;
};
struct MoveTimer {
  std::string id;
  TimerFlags timer;
};
struct CancelTimer {
  std::string id;
};

}  // namespace weir::cli
