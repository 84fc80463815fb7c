#pragma once

// What each command does with its arguments, which are still as the user typed them.

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "sim/plan/scenario.h"
#include "sim/sweep/workers.h"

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
  std::string watchdog = "60s";
  bool json = false;

  std::vector<std::string> scenarios;
  std::string seeds;
  std::string time_limit;
  std::string jobs;
  std::string shard;
  bool require_coverage = false;

  std::string scenario;
  std::string seed;
  std::string plan;
  bool trace = false;
  bool in_process = false;
  std::string output;

  std::string kind;
  std::string subject;
  std::vector<std::string> trace_files;
};

/// `flag` is for the error.
std::uint64_t number(std::string_view flag, std::string_view text, std::uint64_t lowest = 0,
                     std::uint64_t highest = UINT64_MAX);
WorkerOptions worker_options(const Arguments& arguments);
Plan chosen_plan(const std::vector<Scenario>& known, const Arguments& arguments);

// Each returns the exit status, or throws `UsageError`.
int list(const std::vector<Scenario>& known, const Arguments& arguments);
int run_seeds(const std::vector<Scenario>& known, const Arguments& arguments);
int replay(const std::vector<Scenario>& known, const Arguments& arguments);
int shrink_run(const std::vector<Scenario>& known, const Arguments& arguments);
int diagram(const std::vector<Scenario>& known, const Arguments& arguments);

}  // namespace weir::sim::cli
