#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sim/plan/deployed.h"

namespace weir::sim {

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
  /// Its pipelines are this many times as deep, and its rounds that much fewer.
  std::uint32_t depth = 1;
  /// The share of its tasks that have a client to themselves. One that only reads is never told of
  /// a handoff by a refused write, and so keeps its old routes.
  std::uint32_t apart_percent = 0;
};

/// What the seeds of a scenario draw from, beyond its public part. Every check judges every run.
struct detail::Recipe {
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
  std::vector<WorkloadSpec> workloads{};
  /// Handoffs that every seed has, besides those among its faults.
  Range handoffs{0, 0};
  /// Likewise, changes of membership.
  Range changes{0, 0};
  /// Likewise, changes of streams and queues.
  Range rebinds{0, 0};
  /// The steps that faults may wait for.
  std::vector<Aim> aims{};
  bool safety_only = false;
  std::uint32_t secured_percent = 0;
  std::uint32_t backup_percent = 0;
  /// Its seeds have many keys, a few messages at the limit, and often the production defaults.
  bool large = false;
  /// If positive, lulls stretch each seed to at least this, and it has the production defaults.
  Duration lasts{};

  /// Its runs cost several times as much as others, so a sweep has it only if it is named.
  [[nodiscard]] bool only_by_name() const { return large || lasts > Duration(); }
};
using detail::Recipe;

inline std::shared_ptr<const Recipe> recipe(Recipe parts) {
  return std::make_shared<const Recipe>(std::move(parts));
}

/// The faults' aims in a scenario with handlers.
std::vector<Aim> tracking_aims();

/// All that a plan is drawn from. Its `faults` are not empty.
struct Family : Scenario, Recipe {
  Deployed deployed;
  /// The scenario has listed its faults itself.
  bool names_faults = false;
};

Family family_of(const Scenario& scenario);

/// The same valid scenario and seed always give the same plan.
Plan generate(const Scenario& scenario, std::uint64_t seed);

}  // namespace weir::sim
