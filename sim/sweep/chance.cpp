#include "sim/sweep/chance.h"

#include <algorithm>
#include <chrono>

#include "sim/run/run.h"
#include "sim/sweep/reduce.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr int kEvenTimes = 8;
constexpr int kFurtherTimes = 12;
constexpr Duration kNarrowest = 200us;
constexpr std::uint32_t kDropPercent = 50;

reports::Chance fork_at(Duration time, const Plan& plan, const Failure& failure,
                        std::uint32_t forks, const WorkerOptions& options) {
  reports::Chance chance{time, 0, forks};
  std::uint64_t assigned = 0;
  run_in_workers(
      options,
      [&] { return assigned < forks ? std::optional(Assignment{++assigned}) : std::nullopt; },
      [&](const Assignment& job) {
        Plan forked = plan;
        forked.forks.push_back({time, static_cast<std::uint32_t>(job.number), kDropPercent});
        return TimedResult{run(forked)};
      },
      [&](const Assignment& /*job*/, const TimedResult& ended) {
        if (ended.result.failure && is_same_bug(*ended.result.failure, failure)) ++chance.failed;
      });
  return chance;
}

/// The middle of the span in which the chance rises most. Of equal ones the last, and none if no
/// span is worth dividing.
std::optional<Duration> steepest(const std::vector<reports::Chance>& chances) {
  std::optional<Duration> middle;
  std::uint32_t most = 1;
  for (std::size_t at = 1; at < chances.size(); ++at) {
    const reports::Chance& before = chances[at - 1];
    const reports::Chance& after = chances[at];
    if (after.time - before.time <= kNarrowest || after.failed < before.failed + most) continue;
    most = after.failed - before.failed;
    middle = before.time + (after.time - before.time) / 2;
  }
  return middle;
}

}  // namespace

std::vector<reports::Chance> chances_of(const Plan& plan, const RunResult& failed,
                                        std::uint32_t forks, const WorkerOptions& options,
                                        Duration time_limit) {
  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  const Duration end = failed.counts.simulated;
  // A fork after the end is the run itself.
  std::vector<reports::Chance> chances{{end, forks, forks}};
  const auto add = [&](Duration time) {
    if (std::chrono::steady_clock::now() >= deadline) return;
    chances.insert(std::ranges::upper_bound(chances, time, {}, &reports::Chance::time),
                   fork_at(time, plan, failed.failure.value(), forks, options));
  };
  const Duration busy = std::min<Duration>(end, plan.duration + 1s);
  for (int step = 0; step < kEvenTimes; ++step) add(busy * step / kEvenTimes);
  for (int step = 0; step < kFurtherTimes; ++step) {
    if (const std::optional<Duration> time = steepest(chances)) add(*time);
  }
  return chances;
}

}  // namespace weir::sim
