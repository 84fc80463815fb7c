#pragma once

// All that pictures are made from. A real application's trace has only the steps.

#include <fmt/core.h>

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/base/trace.h"
#include "weir/application.h"

namespace weir::reports {

/// The time since the recording began, and a count that orders what happens within a microsecond.
struct Instant {
  Duration time{};
  std::uint64_t order = 0;

  friend auto operator<=>(const Instant&, const Instant&) = default;
};

struct Step {
  Instant at;
  TrackingEvent event;
};

/// A handler's command to a state, or its change of a timer, in words. Empty for any other step.
inline std::string describe_order(const TrackingEvent& event) {
  using enum TrackingEvent::Step;
  const std::string value = event.value.empty() ? "" : ": " + event.value;
  if (event.step == executed) return fmt::format("commands {}{}", event.topic, value);
  if (event.step == cancelled) return "cancels the timer " + event.request;
  if (event.step != scheduled) return {};
  if (event.topic.empty()) return "moves the timer " + event.request;
  return fmt::format("sets the timer {} for {}", event.request,
                     event.type.empty() ? event.topic : event.type);
}

/// Tells one tracker from all others.
using TrackerKey = std::tuple<std::string, std::string, std::string, std::uint32_t, std::uint32_t>;
inline TrackerKey tracker_key_of(const TrackingEvent& event) {
  return {event.instance, event.consumer, event.stream, event.partition, event.tracker};
}

/// Two calls for one message have the same only if the later is a redelivery.
inline std::pair<TrackerKey, std::string> expected_handling_of(const TrackingEvent& call) {
  return {call.on_every_tracker ? tracker_key_of(call)
                                : TrackerKey({}, call.consumer, call.stream, call.partition, 0),
          call.handler};
}

/// A fault that took effect, or the like.
struct Incident {
  Instant from;
  Duration to{};
  std::string text;
};

/// One step of a call to a fake.
struct OutsideStep {
  enum class Leg : std::uint8_t { refused, served, answered, lost };

  Instant at{};
  Leg leg = Leg::served;
  std::string service;
  std::string what;
  std::string instance{};
  /// Of the message whose handler called. Empty if none did.
  std::string consumer{};
  std::string topic{};
  Offset index{};
};

/// A client's call, and its result.
struct Exchange {
  Instant invoked;
  std::optional<Instant> completed{};
  std::string host;
  std::string call;
  std::string result{};
  bool succeeded = false;
  /// It is part of the proof of the run's failure.
  bool proves = false;
  /// Who was called.
  std::string server = "broker";
};

struct NodeReport {
  Instant at;
  NodeId node;
  trace::Event event;
};

inline bool concerns_ownership(const trace::Event& event) {
  return std::visit(
      []<class Event>(const Event&) {
        return std::is_base_of_v<trace::HandoffStep, Event> ||
               std::is_same_v<Event, trace::HandoffDecided> ||
               std::is_same_v<Event, trace::Written> || std::is_same_v<Event, trace::Fenced> ||
               std::is_same_v<Event, trace::ReplicaChanged>;
      },
      event);
}

/// Where messages come from, rest or go.
struct Station {
  enum class Kind : std::uint8_t {
    sender,
    topic,
    payload,
    stream,
    queue,
    state,
    consumer,
    reader,
    subscription,
    live
  };

  std::string namespace_name;
  Kind kind = Kind::topic;
  std::string name;
  /// A payload's stream.
  std::string within{};

  friend auto operator<=>(const Station&, const Station&) = default;
};

struct Traffic {
  /// Counts one message. `label` is a binding, or a verb.
  void add(const Station& from, const Station& to, const std::string& label) {
    ++ways[{from, to}][label];
  }

  std::map<std::pair<Station, Station>, std::map<std::string, std::uint64_t>> ways;
  /// By topic.
  std::map<Station, std::uint64_t> published;
};

struct BrokenPromise {
  std::string check;
  std::string message;
  /// What the check stands for.
  std::string promise{};
  /// Each line that tells of a moment begins with its time in seconds.
  std::vector<std::string> proof{};
  /// The last warnings and errors before it.
  std::vector<std::string> logged{};
};

/// The moment that a line of a proof tells of, if it has one.
std::optional<Duration> time_of_proof(const std::string& line);

/// One line of a run's trace.
struct TraceLine {
  /// Counts the simulator's events. One event may give many lines.
  std::uint64_t event = 0;
  Duration time{};
  /// A node, a client's task, an application's instance, "fault" or "sim".
  std::string who;
  std::string what;
  /// Each is zero unless the line concerns one.
  PartitionId partition{};
  std::uint64_t operation = 0;
};

/// In columns: the event, the time, who, and what.
inline std::string describe(const TraceLine& line) {
  constexpr std::int64_t kMillion = 1'000'000;
  return fmt::format("{:>7} {:>3}.{:06} {:<16} {}", line.event, line.time.count() / kMillion,
                     line.time.count() % kMillion, line.who, line.what);
}

/// A time in which a host was down or, if there is a `partition`, led it.
struct Spell {
  std::string host;
  Duration from{};
  Duration to = Duration::max();
  PartitionId partition{};
};

struct Recording {
  /// The run, or the files.
  std::string source;
  std::optional<BrokenPromise> failure;
  /// Each of these three is in the order of time.
  std::vector<Step> steps;
  std::vector<OutsideStep> outside;
  std::vector<NodeReport> reports;
  std::vector<Exchange> exchanges;
  std::vector<Incident> incidents;
  std::vector<std::string> nodes;
  std::vector<Spell> spells;
  /// The first `kMaxLines`.
  std::vector<TraceLine> lines;
  static constexpr std::size_t kMaxLines = 500'000;
  Duration end{};
  /// As NAMESPACE/NAME/INDEX.
  std::map<PartitionId, std::string> partition_names;
  /// What the steps do not tell.
  Traffic traffic;
};

}  // namespace weir::reports
