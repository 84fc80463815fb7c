#pragma once

// Everything that the checks know of a run.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/base/trace.h"
#include "sim/checks/history.h"

namespace weir::sim {

struct StreamFacts {
  StreamOptions options;
  /// From when every node is sure to route by it. Never, if a fault may have hidden its creation.
  Moment routed_from = kNever;
};

/// An event of one node's trace.
struct Report {
  Duration time;
  NodeId node;
  trace::Event event;
};

/// Work that had to end within a bound, because no fault stood in its way.
struct Deadline {
  std::string work;
  Duration began;
  Duration bound;
  bool met = false;
  /// If it was not met, what was still open.
  std::vector<std::string> open{};
};

using Log = std::vector<StoredMessage>;

struct Evidence {
  std::map<StreamName, StreamFacts> streams;
  /// By name.
  std::map<std::string, StateOptions> states;
  History history;
  /// What the replicas applied and what the catalog decided.
  std::vector<Report> reports;
  std::vector<Deadline> deadlines;
  /// How much faster than true time any node's clock ever ran.
  std::int64_t fastest_drift_ppm = 0;
  /// Each partition as it was read at the end. None, if the run did not get that far.
  std::map<PartitionName, Log> logs;
  /// Likewise, the tokens that each register has held, from its first write on.
  std::map<RegisterName, std::vector<Token>> trails;
};

}  // namespace weir::sim
