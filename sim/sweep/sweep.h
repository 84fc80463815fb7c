#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sim/plan/scenario.h"
#include "sim/run/journal.h"
#include "sim/sweep/summary.h"

namespace weir::sim {

struct SweepOptions {
  std::vector<Scenario> scenarios;
  /// The range of seeds, both ends included.
  std::uint64_t first_seed = 1;
  std::uint64_t last_seed = 100;
  /// No seed begins after this much real time.
  std::optional<Duration> time_limit;
  /// Of every `shards` seeds in a row, this sweep takes number `shard`, from 1.
  std::uint64_t shard = 1;
  std::uint64_t shards = 1;
  /// No seed begins once one has failed.
  bool stop_at_failure = false;
  /// If set, runs that reach rare situations are branched, and the plans of those that fail are
  /// saved in this directory.
  std::optional<std::string> search{};
  WorkerOptions workers;

  /// How many runs the sweep has, or nothing if that is not known, or practically endless.
  [[nodiscard]] std::optional<std::uint64_t> runs() const;
};

/// Runs each seed of each scenario, and a sample of them twice. Calls `progress` after every run.
Summary sweep(const SweepOptions& options, const std::function<void(const Summary&)>& progress);

/// Runs twice, and fails at the first line in which the traces differ.
std::optional<Failure> check_determinism(const std::function<RunResult(Printer)>& run,
                                         std::uint64_t expected_hash);
/// Runs the plan again, and turns `result` into a failure of determinism if the second run differs.
void confirm_determinism(const Plan& plan, RunResult& result);

/// Runs the plan in a process of its own, and judges it as a sweep does a seed that it repeats.
TimedResult replay_isolated(const Plan& plan, const WorkerOptions& options,
                            const Printer& printer = nullptr);

}  // namespace weir::sim
