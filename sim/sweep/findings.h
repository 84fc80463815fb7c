#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <utility>

#include "sim/checks/judge.h"
#include "sim/plan/plan.h"

namespace weir::sim {

/// `--plan` and the path, as a shell must be given them.
std::string plan_arguments(const std::string& path);

/// Saves the plans of a search's failures. A search comes upon one bug again and again, so it keeps
/// only the first few of those that differ in nothing but numbers.
class Findings {
 public:
  static constexpr std::size_t kMostAlike = 3;
  static constexpr std::size_t kMost = 100;

  explicit Findings(std::filesystem::path directory) : directory_(std::move(directory)) {}

  /// Returns the arguments that name the run, which are empty if it is not kept.
  std::string keep(const Plan& plan, const Failure& failure);

 private:
  std::filesystem::path directory_;
  std::map<std::string, std::size_t> alike_;
  std::size_t kept_ = 0;
};

}  // namespace weir::sim
