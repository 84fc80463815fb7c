#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "sim/checks/checks.h"

namespace weir::sim {

/// Writes a history by hand, one call after another, and shows it to a check.
class HistoryTest : public testing::Test {
 protected:
  Operation& record(Call call, const std::string& task = "c/t") {
    const std::uint64_t number = evidence.history.size() + 1;
    now += std::chrono::milliseconds(1);
    return evidence.history.emplace_back(
        Operation{number, task, std::move(call), {now, 1}, {now, 2}});
  }

  /// Begins an era, which every node has confirmed at once.
  Era& configure(const DestinationPlan& settings, Life life = Life(1)) {
    auto& eras = evidence.destinations[{settings.namespace_name, settings.options.name}].eras;
    return eras.emplace_back(Era{settings, life, {now, 3}, {now, 4}, {now, 4}});
  }

  /// What one check says, or nothing.
  std::string verdict(void (*check)(const Case&, Judge&)) const {
    Judge judge;
    try {
      check(Case(evidence), judge);
    } catch (const Failure& failure) {
      return failure.message;
    }
    return {};
  }

  /// The same for all of them.
  [[nodiscard]] std::string verdict() const {
    CheckCounts counts{};
    return run_checks(evidence, counts).value_or(Failure{}).message;
  }

  Evidence evidence;
  Duration now{};
};

}  // namespace weir::sim
