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

struct StreamSpec {
  std::string name;
  std::vector<std::string> bindings;
  std::string namespace_name = "default";
  Range partitions{};
  /// The share of seeds that have it.
  std::uint32_t percent = 100;
  /// Created while the workload runs.
  bool late = false;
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
  std::vector<StreamSpec> streams;
  std::vector<std::string> topics;
  std::vector<WorkloadSpec> workloads;
  /// Handoffs that every seed has, besides those among its faults.
  Range handoffs{0, 0};
  Range fault_count{};
  std::vector<FaultSpec> faults;
  /// The steps that faults may wait for.
  std::vector<Aim> aims;
};

/// The same scenario and seed always give the same plan.
Plan generate(const Scenario& scenario, std::uint64_t seed);

}  // namespace weir::sim
