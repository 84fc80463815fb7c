#pragma once

// What each command does with its arguments, which are still as the user typed them.

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "sim/plan/scenario.h"
#include "sim/sweep/summary.h"

namespace weir::sim::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kWrongUsage = 2;

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An empty string stands for a flag that was not given.
struct Arguments {
  std::string program;
  /// All of the command line after the program.
  std::vector<std::string> words{};
  std::string watchdog = "60s";
  bool json = false;
  bool verbose = false;

  std::vector<std::string> scenarios;
  std::string seeds;
  std::string time_limit;
  std::string jobs;
  std::string shard;
  bool require_coverage = false;
  bool fail_fast = false;
  bool search = false;
  std::string junit;

  std::string scenario;
  std::string seed;
  std::string plan;
  bool trace = false;
  std::vector<std::string> nodes;
  std::string partition;
  std::string from;
  std::string to;
  std::string break_at;
  bool in_process = false;
  std::string output;

  std::string forks = "8";
  std::string kind;
  std::string subject;
  std::vector<std::string> trace_files;
};

/// `flag` is for the error.
std::uint64_t number(std::string_view flag, std::string_view text, std::uint64_t lowest = 0,
                     std::uint64_t highest = UINT64_MAX);
WorkerOptions worker_options(const Arguments& arguments);
Plan chosen_plan(const std::vector<Scenario>& known, const Arguments& arguments);
/// Those that name this run again.
std::string run_arguments(const Plan& plan, const Arguments& arguments);
/// Returns the exit status.
int print_summary(const Summary& summary, const Arguments& arguments);
void or_fail(const Result<void>& result);

// Each returns the exit status, or throws `UsageError`.
int list(const std::vector<Scenario>& known, const Arguments& arguments);
int run_seeds(const std::vector<Scenario>& known, const Arguments& arguments);
int replay(const std::vector<Scenario>& known, const Arguments& arguments);
int shrink_run(const std::vector<Scenario>& known, const Arguments& arguments);
int diagram(const std::vector<Scenario>& known, const Arguments& arguments);
int report(const std::vector<Scenario>& known, const Arguments& arguments);

}  // namespace weir::sim::cli
