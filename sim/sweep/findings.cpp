#include "sim/sweep/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include "sim/plan/plan_file.h"

namespace weir::sim {

std::string plan_arguments(const std::string& path) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("./-_").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (std::ranges::all_of(path, plain)) return "--plan " + path;
  std::string quoted;
  for (const char letter : path) quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return "--plan '" + quoted + "'";
}

std::string Findings::keep(const Plan& plan, const Failure& failure) {
  std::string words = failure.message;
  std::erase_if(words, [](char letter) { return letter >= '0' && letter <= '9'; });
  const std::string kind =
      fmt::format("{} {} {} {}", plan.scenario, failure.check, failure.site, words);
  if (kept_ == kMost || ++alike_[kind] > kMostAlike) return {};
  ++kept_;
  const std::string path = directory_ / fmt::format("{}-{}-{:08x}.json", plan.scenario, plan.seed,
                                                    plan.forks.back().salt);
  if (const Result<void> saved = save_plan(plan, path); !saved)
    throw std::runtime_error(saved.error().message);
  return plan_arguments(path);
}

}  // namespace weir::sim
