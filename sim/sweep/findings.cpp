#include "sim/sweep/findings.h"

#include <fmt/core.h>

#include <stdexcept>

#include "sim/plan/plan_file.h"

namespace weir::sim {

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
  return "--plan " + path;
}

}  // namespace weir::sim
