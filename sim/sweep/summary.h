#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reports/junit.h"
#include "sim/sweep/workers.h"

namespace weir::sim {

struct FailedRun {
  std::string scenario;
  std::uint64_t seed = 0;
  Failure failure;
  /// The arguments that name the run to `replay` and `shrink`.
  std::string arguments{};
  /// A search has led it away from its seed.
  bool branched = false;
};

/// The broken promise and its proof.
std::string describe_failure(const FailedRun& run);
/// Like `describe_failure`, with the commands that replay and shrink the run.
std::string describe(const FailedRun& run, const std::string& program);

/// What a sweep says of the marks that it has not reached.
std::string describe_unreached(const std::vector<std::string>& marks);

/// The totals of any number of runs, in bounded memory.
class Summary {
 public:
  /// Failures past this many are only counted.
  static constexpr std::size_t kMaxFailures = 1000;
  static constexpr std::uint64_t kLeastRate = 2000;

  /// A failure without `arguments` is counted, and not listed.
  void add(const std::string& scenario, std::uint64_t seed, const std::string& arguments,
           const TimedResult& run, bool branched = false);

  [[nodiscard]] std::uint64_t runs() const { return runs_; }
  [[nodiscard]] std::uint64_t failed() const { return failed_; }
  /// Sorted by scenario and seed.
  [[nodiscard]] const std::vector<FailedRun>& failures() const { return failures_; }
  /// Each fault, check and probe must be met in this many runs: one in `kLeastRate`, rounded up.
  [[nodiscard]] std::uint64_t least_runs() const;
  /// Those that were not, each with its number of runs unless that is zero.
  [[nodiscard]] std::vector<std::string> uncovered() const;
  /// Likewise the marks that held in some runs, and in too few.
  [[nodiscard]] std::vector<std::string> rare_marks() const;
  /// The marks whose conditions never held.
  [[nodiscard]] std::vector<std::string> unreached() const;

  /// A few lines and, if it is `verbose`, the counts of each fault, check, probe and mark.
  [[nodiscard]] std::string text(bool verbose = false) const;
  [[nodiscard]] std::string json() const;
  /// A suite for each scenario, with a case for each failure and one for all the runs that passed.
  [[nodiscard]] std::vector<reports::TestSuite> suites(const std::string& program) const;

  Duration wall_time{};
  /// How many a search has told apart.
  std::optional<std::uint64_t> situations;
  /// Set for a single run.
  std::optional<std::uint64_t> trace_hash;
  /// Set if the run that was added last has failed.
  std::optional<FailedRun> just_failed;

 private:
  /// How many runs had each value.
  using Histogram = std::map<std::uint64_t, std::uint64_t>;

  struct Tally {
    std::uint64_t passed = 0;
    std::uint64_t failed = 0;
    Duration processor_time{};
  };

  [[nodiscard]] std::uint64_t median(const Histogram& histogram) const;
  [[nodiscard]] double per_second(std::uint64_t count) const;
  [[nodiscard]] double milliseconds_per_run() const;
  [[nodiscard]] std::uint64_t operations() const;

  std::uint64_t runs_ = 0;
  std::uint64_t failed_ = 0;
  std::map<std::string, Tally> by_scenario_;
  Counts total_;
  /// Its faults, checks and probes count runs.
  Counts runs_with_;
  /// In how many runs each held.
  std::map<std::string, std::uint64_t> marks_;
  /// Each with the first run that gave it.
  std::map<std::string, std::string> warnings_;
  Duration processor_time_{};
  Histogram acknowledged_;
  Histogram effective_faults_;
  std::vector<FailedRun> failures_;
};

}  // namespace weir::sim
