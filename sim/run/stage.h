#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "sim/plan/plan.h"
#include "sim/run/application.h"
#include "sim/run/cluster.h"
#include "sim/run/journal.h"

namespace weir::sim {

/// The world of one run and everyone in it.
struct Stage {
  Stage(const Plan& script, Printer printer);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  /// Processes refer to the members below, so they go first.
  ~Stage() { world.shut_down(); }

  /// The operator's client for a namespace. It shares the network's faults and never crashes.
  Application& administrator(const std::string& namespace_name);
  /// The plan's clients and the administrators.
  std::vector<Application*> applications();
  /// The partitions of the namespace's streams whose creation has been confirmed.
  [[nodiscard]] std::vector<PartitionName> partitions(const std::string& namespace_name) const;

  const Plan& plan;
  World world;
  Journal journal;
  Cluster cluster;
  std::deque<Application> clients;
  std::deque<Application> administrators;

  std::map<StreamName, StreamInfo> created;
  /// By namespace, every first publish of an id: what there is to repeat and to look up.
  std::map<std::string, std::vector<const Operation*>> identified;
  std::uint64_t tokens = 0;
  /// Whether any fault has fired.
  bool disturbed = false;
};

}  // namespace weir::sim
