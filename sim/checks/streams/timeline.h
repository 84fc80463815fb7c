#pragma once

// What a stream's or a queue's name stood for in the course of a run, and a naive topic matcher.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/checks/history.h"
#include "sim/plan/plan.h"

namespace weir::sim {

/// Counts the destinations that have had one name, from 1.
using Life = Number<struct LifeTag>;

bool matches_any(const std::vector<std::string>& filters, std::string_view topic);

/// The settings between two changes.
struct Era {
  /// None while there is no such destination.
  std::optional<DestinationPlan> settings{};
  Life life{};
  /// When the operator first asked for it, when a call for it succeeded, and when one first
  /// returned with no node behind.
  Moment asked{};
  Moment made = kNever;
  Moment confirmed = kNever;

  [[nodiscard]] bool binds(std::string_view topic) const {
    return settings && matches_any(settings->options.bindings, topic);
  }
};

/// The operator makes one change to a name at a time, and tries until it is made.
struct Timeline {
  /// The eras that some node may have gone by at some time between these two.
  [[nodiscard]] std::span<const Era> during(Moment from, Moment to,
                                            Moment Era::* in_force = &Era::confirmed) const;
  [[nodiscard]] std::span<const Era> during(const Operation& operation) const {
    return during(operation.invoked, operation.completed);
  }
  /// Whether the operation may have reached this destination of the name.
  [[nodiscard]] bool reaches(const Operation& operation, Life life) const;
  /// Whether it may have reached any other.
  [[nodiscard]] bool reaches_other(const Operation& operation, Life life) const;

  /// The first is the time before its creation.
  std::vector<Era> eras{Era{}};
};

}  // namespace weir::sim
