#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "sim/plan/plan.h"
#include "sim/sweep/workers.h"

namespace weir::sim {

/// A plan, and how it fails.
struct Reduction {
  Plan plan;
  Failure failure;
  std::uint64_t tries = 0;
  bool out_of_time = false;
};

bool is_same_bug(const Failure& one, const Failure& other);

/// The plan as it is to be saved: just the faults that had no effect in this run of it are
/// optional.
Plan as_it_went(Plan plan, const TimedResult& run);

/// Shrinks the plan for as long as the same check fails, each try in a process of its own.
/// `improved` is called with each smaller plan.
Reduction reduce(Reduction start, WorkerOptions options, Duration time_limit,
                 const std::function<void(const Reduction&)>& improved);

/// The plan's counts of nodes, tasks, faults and so on, on one line.
std::string size_of(const Plan& plan);
/// A line for each task and fault, in the order of their times.
std::vector<std::string> steps_of(const Plan& plan);

}  // namespace weir::sim
