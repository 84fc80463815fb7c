#pragma once

// What the applications of a run did and saw, and what their logs held in the end.

#include <fmt/format.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/checks/history.h"

namespace weir::sim {

/// One call of a handler, numbered from 1. All that the call sends carries its number, so no two
/// deliveries send the same bytes.
using HandlingId = Number<struct HandlingIdTag>;

/// Where a handler's sends end up.
enum class Sink : std::uint8_t { event, command, result, error, state };
constexpr auto names_of(Sink /*sink*/) {
  return words("event", "command", "result", "error", "state");
}

/// What a message asks of its handlers, once they have made their sends.
enum class Mood : std::uint8_t { plain, reject, fail };

/// A message for handlers, as its log held it in the end.
struct Input {
  Offset index;
  std::string token;
  /// Empty if it has none.
  std::string key{};
  std::uint32_t segment = 0;
};

struct Handling {
  HandlingId id;
  std::string consumer;
  std::uint64_t generation = 0;
  Offset index;
  std::string token;
  std::string idempotency_key;
  Moment began{};
  /// Set if it got through all its steps.
  Moment ended = kNever;
  /// Each of these must then get one effect.
  std::vector<Sink> owed{};
  /// What `once` and the state told it, by name.
  std::map<std::string, std::string> learned{};
};

/// Something that a handler sent, as it was found in the end.
struct Effect {
  Sink sink = Sink::event;
  /// Zero if its bytes name none.
  HandlingId author;
  std::string bytes{};
};

/// A claim or some positions, as they were at one moment between the two.
struct Sighting {
  Claim claim;
  Moment asked{};
  Moment seen{};
};

/// A position that the broker said it had stored.
struct Storing {
  ClaimEpoch claim;
  Offset position;
  /// It was not sent before this.
  Moment asked{};
  Moment seen{};
};

struct ConsumerRecord {
  Feed feed = Feed::event;
  bool single_tracker = false;
  /// The first sighting of each. Those from a listing have no positions.
  std::map<ClaimEpoch, Sighting> claims{};
  /// Of all segments, under no epoch.
  std::vector<Sighting> listings{};
  std::vector<Storing> stores{};
  /// Where each reset led that may have taken effect. None skips a message.
  std::vector<Offset> resets{};
  /// The end of its log when the work was over, if the consumer then got there.
  Offset caught_up{};
};

/// An event, a command or a query that a task sent, or its own look at a state.
struct Submission {
  Feed feed = Feed::event;
  std::string token;
  std::string key{};
  Mood mood = Mood::plain;
  Moment invoked{};
  Moment completed = kNever;
  std::optional<Error> error{};
  /// Where an event was stored.
  std::optional<Offset> index{};
  /// Whose result a request got.
  HandlingId answerer{};
  /// The writes that a query found at its key.
  std::optional<std::vector<HandlingId>> trail{};

  [[nodiscard]] Status status() const;
};

struct TrackingRecord {
  std::map<std::string, ConsumerRecord> consumers;
  std::deque<Handling> handlings;
  std::deque<Submission> submissions;

  /// Whether the run got as far as reading the two below. Both are in the order of their logs.
  bool audited = false;
  std::map<Feed, std::vector<Input>> inputs;
  std::vector<Effect> effects;

  /// Null if there is none.
  [[nodiscard]] const Handling* find(HandlingId id) const;
  [[nodiscard]] const std::vector<Input>& inputs_of(Feed feed) const;
};

std::string describe(const Handling& handling);

}  // namespace weir::sim

template <>
struct fmt::formatter<weir::sim::Handling> : fmt::formatter<fmt::string_view> {
  auto format(const weir::sim::Handling& handling, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(describe(handling), context);
  }
};
