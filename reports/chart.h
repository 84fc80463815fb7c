#pragma once

#include <string>
#include <vector>

#include "reports/canvas.h"

namespace weir::reports {

/// A sequence diagram: parties side by side, and time running down.
struct Chart {
  /// Parties stand in this order.
  enum class Role : std::uint8_t { client, broker, handler, service };
  struct Party {
    Role role = Role::broker;
    std::string name = "broker";

    friend bool operator==(const Party&, const Party&) = default;
  };

  /// An arrow or, if both parties are the same, a note.
  struct Row {
    Instant at;
    Party from;
    Party to;
    std::string label;
    Tone tone = Tone::plain;
    bool is_reply = false;
  };

  std::string title;
  std::string explanation;
  /// In any order.
  std::vector<Row> rows{};
};

/// With the incidents of that time in their places.
std::string draw(const Recording& recording, Chart chart);

/// The first few that were in force at some time between these two, in order.
std::vector<Incident> incidents_during(const Recording& recording, Duration from, Duration to);
/// Its text, and how long it lasted.
std::string describe(const Incident& incident);

}  // namespace weir::reports
