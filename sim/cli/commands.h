#pragma once

// What each command does with its arguments, which are still as the user typed them.

#include <stdexcept>
#include <string>
#include <vector>

#include "sim/plan/scenario.h"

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
};

// Each returns the exit status, or throws `UsageError`.
int list(const std::vector<Scenario>& known, const Arguments& arguments);
int run_seeds(const std::vector<Scenario>& known, const Arguments& arguments);
int replay(const std::vector<Scenario>& known, const Arguments& arguments);
int shrink_run(const std::vector<Scenario>& known, const Arguments& arguments);

}  // namespace weir::sim::cli
