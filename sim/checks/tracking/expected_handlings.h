#pragma once

// The record of tracking, arranged by what each consumer had to do.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/checks/tracking/record.h"

namespace weir::sim {

/// One message, for one consumer, in one generation.
struct ExpectedHandling {
  std::vector<const Handling*> handlings;
  /// The first of them to get through all its steps.
  const Handling* done = nullptr;
  /// The authors of what was stored.
  std::map<Sink, std::vector<const Handling*>> effects;
};

/// A consumer from its creation or a reset until the next reset.
struct Generation {
  /// Where it began. Absent if no reset can have led to it.
  std::optional<Offset> start;
  std::map<Offset, ExpectedHandling> expected_handlings;
  /// Every position that anyone was told of, in the order of `seen`.
  std::vector<Sighting> marks;

  /// An empty one if the message was never delivered.
  [[nodiscard]] const ExpectedHandling& expected(Offset index) const;
};

/// By consumer, and then by number.
using Generations = std::map<std::string, std::map<std::uint64_t, Generation>>;

Generations generations_of(const TrackingRecord& record);

}  // namespace weir::sim
