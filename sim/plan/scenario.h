#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sim/plan/plan.h"

namespace weir::sim {

/// Both ends included.
struct Range {
  std::uint32_t lowest = 1;
  std::uint32_t highest = 1;
};

/// A stream or a queue.
struct DestinationSpec {
  std::string name;
  std::vector<std::string> bindings;
  std::string namespace_name = "default";
  Range partitions{};
  /// The share of seeds that have it.
  std::uint32_t percent = 100;
  /// The share of those that create it while the workload runs.
  std::uint32_t late_percent = 0;
  /// The share that limit a stream's age or size, or a queue's length.
  std::uint32_t limited_percent = 0;
  /// The share in which a queue gives up on a message after a few deliveries.
  std::uint32_t dead_letter_percent = 0;
};

struct StateSpec {
  std::string name;
  /// One is drawn.
  std::vector<std::string> programs;
  Range partitions{};
  /// The share of seeds that have it, and the share of those that upgrade it.
  std::uint32_t percent = 100;
  std::uint32_t upgrade_percent = 0;
};

struct ConsumerSpec {
  std::string name;
  Feed feed = Feed::event;
  /// The share of seeds that have it, and the shares of those in which its handler takes each step.
  std::uint32_t percent = 100;
  std::uint32_t once_percent = 0;
  std::uint32_t publish_percent = 0;
  /// One is drawn, if the plan has a state.
  std::vector<StateUse> accesses{StateUse::none};
};

struct WorkloadSpec {
  Workload workload = Workload::produce;
  Range tasks{};
  /// Shared among the tasks.
  Range operations{};
};

struct FaultSpec {
  FaultKind kind = FaultKind::crash;
  /// Its share of the draws, in the seeds that switch it on.
  std::uint32_t weight = 1;
};

/// A family of plans. Each seed draws one, with its own subset of the faults and its own settings.
/// Every check judges every run.
struct Scenario {
  std::string name;
  std::string summary;
  /// Drawn with equal chances, so a size may be listed twice.
  std::vector<std::uint32_t> nodes;
  /// Nodes that may be added, as far as a plan has room for them.
  Range spares{0, 0};
  /// The share of seeds whose nodes declare zones.
  std::uint32_t zones_percent = 0;
  /// The share of streams, states and handoffs that have any number of replicas, not the usual.
  std::uint32_t odd_replicas_percent = 30;
  std::vector<DestinationSpec> queues{};
  std::vector<DestinationSpec> streams{};
  std::vector<StateSpec> states{};
  std::vector<ConsumerSpec> consumers{};
  std::vector<std::string> topics{};
  /// What subscribers and the `rebind` fault choose from.
  std::vector<std::string> filters{};
  /// In the first namespace.
  Range clients{1, 3};
  std::vector<WorkloadSpec> workloads;
  /// Handoffs that every seed has, besides those among its faults.
  Range handoffs{0, 0};
  /// Likewise, changes of membership.
  Range changes{0, 0};
  /// Likewise, changes of streams and queues.
  Range rebinds{0, 0};
  Range fault_count{};
  std::vector<FaultSpec> faults;
  /// The steps that faults may wait for.
  std::vector<Aim> aims;
};

/// The same scenario and seed always give the same plan.
Plan generate(const Scenario& scenario, std::uint64_t seed);

}  // namespace weir::sim
