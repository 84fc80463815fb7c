#pragma once

#include <cstdint>
#include <vector>

#include "sim/run/stage.h"

namespace weir::sim {

/// The rhythm of one task, whatever its workload, and its random stream.
class Pace {
 public:
  Pace(Stage& stage, const TaskPlan& task);

  /// Rests, and says whether there is another round.
  bool next_round(Session& session);

  /// Starts a round of operations with `begin`, all in flight together, and then passes each to
  /// `finish`.
  void pipeline(Session& session, auto&& begin, auto&& finish) {
    std::vector<decltype(begin())> in_flight;
    // With gaps the requests travel as several batches in flight, without them as one.
    const Plan& plan = stage_.plan;
    const Duration gap = rng.percent(50) ? plan.network.latency + plan.disk.sync / 2 : Duration{};
    for (std::uint64_t left = 1 + rng.below(task_.pipeline); left > 0; --left) {
      in_flight.push_back(begin());
      if (left > 1 && gap > Duration{} && rng.percent(40)) session.sleep(rng.between({}, gap));
    }
    for (auto& pending : in_flight) finish(pending);
  }

  /// Picks an earlier operation: half the time a recent one, which may still be in flight.
  const Operation& pick_earlier(const std::vector<const Operation*>& operations);

  Rng rng;

 private:
  [[nodiscard]] Duration elapsed() const { return stage_.world.now() - began_; }

  Stage& stage_;
  const TaskPlan& task_;
  Duration began_;
  std::uint32_t round_ = 0;
};

}  // namespace weir::sim
