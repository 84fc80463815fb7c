#pragma once

// What a run's clients did to their timers, and what the timers published.

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "sim/checks/history.h"

namespace weir::sim {

/// One id's calls, of which each was made after the one before had succeeded.
struct TimerStory {
  enum class Sequel : std::uint8_t {
    none,
    cancel,
    move,
    replace,  ///< With the token `id` and a prime.
    repeat,   ///< The same call, whose message has an id.
  };

  /// Also its message's token.
  std::string id;
  /// The true time of the first call, as a right clock would show it, and as the run counts.
  WallTime began;
  Duration began_at{};
  /// Absent for one that recurs at each even second.
  std::optional<Duration> delay{};
  Status status = Status::unknown;
  /// As the call has answered.
  WallTime due{};

  Sequel sequel = Sequel::none;
  Status sequel_status = Status::unknown;
  /// What `cancel` or `reschedule` has answered.
  bool was_pending = false;
  WallTime moved_to{};
};

struct Firing {
  std::string token;
  WallTime due;
  WallTime stored;
};

struct TimersRecord {
  std::deque<TimerStory> stories;
  /// What each of the streams that are bound to the timers' topic held in the end, if it was read.
  std::vector<std::vector<Firing>> streams;
  /// The least and the most by which any node's clock has been ahead.
  Duration least_error{};
  Duration most_error{};
};

}  // namespace weir::sim
