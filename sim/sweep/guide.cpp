#include "sim/sweep/guide.h"

#include <chrono>
#include <cmath>

namespace weir::sim {
namespace {

// docs/score.md says how these were chosen.
constexpr std::uint64_t kFirstBlindRuns = 16;
constexpr std::uint64_t kBlindPercent = 20;
/// A branch is made at the cheapest of this many situations.
constexpr int kRivals = 6;
/// The chance that a later arrival takes the place of the earliest, so that no run stays for ever.
constexpr std::uint64_t kRenewalPercent = 10;
constexpr std::size_t kMostBranches = 8;
constexpr std::size_t kMostSituations = std::size_t{1} << 20U;

}  // namespace

double Guide::Situation::price() const {
  const double lateness = 1 + 5 * std::chrono::duration<double>(place.into_faults).count();
  return static_cast<double>(visits) * lateness * std::sqrt(static_cast<double>(events));
}

std::optional<Assignment> Guide::next() {
  if (runs_ < kFirstBlindRuns || situations_.empty() || rng_.percent(kBlindPercent))
    return std::nullopt;
  Situation* best = nullptr;
  for (int rival = 0; rival < kRivals; ++rival) {
    Situation& drawn = rng_.pick(situations_);
    if (drawn.run && (best == nullptr || drawn.price() < best->price())) best = &drawn;
  }
  if (best == nullptr) return std::nullopt;
  ++best->visits;
  Assignment job = *best->run;
  job.branches.emplace_back(best->place).salt = rng_.next();
  return job;
}

void Guide::learn(const Assignment& job, const RunResult& result) {
  ++runs_;
  if (result.failure) return;
  const auto run = std::make_shared<const Assignment>(job);
  for (const auto& [name, time] : result.encounters) {
    if (situations_.size() == kMostSituations && !numbers_.contains(name)) continue;
    const auto [number, added] = numbers_.try_emplace(name, situations_.size());
    Situation& situation = added ? situations_.emplace_back() : situations_[number->second];
    ++situation.visits;
    const bool inherited = !job.branches.empty() && time <= job.branches.back().time;
    if (inherited || time < result.origin || job.branches.size() == kMostBranches) continue;
    // A fork is an event of its own, and must come after the step.
    const Branch place{time + Duration(1), time + Duration(1) - result.origin};
    const bool earlier = place.into_faults < situation.place.into_faults;
    if (!situation.run || earlier || rng_.percent(kRenewalPercent))
      situation = {situation.visits, run, place, result.counts.events};
  }
}

}  // namespace weir::sim
