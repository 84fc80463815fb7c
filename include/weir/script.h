#pragma once

/// \file
/// The faults of a directed scenario, each of which must take effect (docs/testing.md).
///
///     .script = {{handled<OrderPlaced>("order-3"), FaultKind::crash, leader_of<OrderPlaced>()}}

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "weir/context.h"
#include "weir/faults.h"

namespace weir::sim {

/// When a fault fires. Make one with the functions below.
struct Cue {
  /// What it waits for.
  enum class Step : std::uint8_t { time, handling, handled, outside_call, mark };

  Step step = Step::time;
  /// A payload's type, a fake or a mark.
  std::string subject{};
  /// A message's routing key, or the name of a fake's call. Empty means any.
  std::string key{};
  /// How many such steps it lets pass.
  std::uint32_t skip = 0;
  /// How long after the step it fires.
  Duration lag{};
};

/// This long after the workloads have begun.
inline Cue after(Duration span) { return {.lag = span}; }
/// A handler is about to be called with a `P` that has this routing key.
template <Payload P>
Cue handling(std::string key = {}) {
  return {Cue::Step::handling, std::string(P::type.name), std::move(key)};
}
/// A handler has returned from a `P` that has this routing key. What it sent may not be stored yet.
template <Payload P>
Cue handled(std::string key = {}) {
  return {Cue::Step::handled, std::string(P::type.name), std::move(key)};
}
/// A fake has done the work of the call `what`, and has not replied yet.
inline Cue served(std::string fake, std::string what = {}) {
  return {Cue::Step::outside_call, std::move(fake), std::move(what)};
}
/// The condition of this `sometimes` holds.
inline Cue reached(std::string mark) { return {Cue::Step::mark, std::move(mark)}; }

/// What a fault hits. Make one with the functions below. An empty one is the instance that took the
/// cue's step.
struct Victim {
  /// What `name` names.
  enum class Kind : std::uint8_t { cause, leader, node, instance, fake };

  Kind kind = Kind::cause;
  std::string name{};
  /// A partition, a node, or an instance. Nothing means every node or instance.
  std::optional<std::uint32_t> number{};
};

/// The node that leads this partition of a stream, a queue, a state or a log. If it has no leader,
/// the fault waits for one.
inline Victim leader_of(std::string destination, std::uint32_t partition = 0) {
  return {Victim::Kind::leader, std::move(destination), partition};
}
/// The node that leads the log of `P`.
template <Payload P>
Victim leader_of() {
  return leader_of(std::string(stream_of(decltype(P::type)::kLog)));
}
/// A node of the broker, from 1, or all of them.
inline Victim node_number(std::optional<std::uint32_t> number = std::nullopt) {
  return {Victim::Kind::node, {}, number};
}
/// An instance of a process, an application, a worker or a device, from 0, or all of them.
inline Victim instance_of(std::string part, std::optional<std::uint32_t> index = std::nullopt) {
  return {Victim::Kind::instance, std::move(part), index};
}
/// A fake, for the faults of services.
inline Victim fake_named(std::string fake) { return {Victim::Kind::fake, std::move(fake)}; }

/// One fault in `Scenario::script`. On an application's host, `crash` and `pause` stand for
/// `client_crash` and `client_pause`.
struct DirectedFault {
  Cue when;
  FaultKind kind = FaultKind::crash;
  Victim victim{};
  Duration lasts = std::chrono::seconds(1);
  /// The longest delay of a packet, a disk or a fake, or the jump of a wall clock.
  Duration by = std::chrono::milliseconds(300);
  /// For `clock_drift`.
  std::int32_t drift_ppm = 50'000;
};

}  // namespace weir::sim
