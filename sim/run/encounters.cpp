#include "sim/run/encounters.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "sim/world/rng.h"

namespace weir::sim {

void Encounters::add(std::uint64_t situation, Duration time) {
  constexpr std::size_t kMostInARun = 16'384;
  if (all.size() < kMostInARun && seen_.insert(situation).second) all.push_back({situation, time});
}

void Encounters::note_step(std::string_view host, std::string_view name, Duration time) {
  constexpr std::size_t kMostSteps = 256;
  constexpr std::uint64_t kMany = 4;
  constexpr std::uint64_t kRoutine = 64;
  const std::uint64_t step = mix(0, name);
  // Marks whose names hold a number would make each step cost more than the one before.
  if (counts_.size() == kMostSteps && !counts_.contains(step)) return;
  const std::uint64_t count = ++counts_[step];
  if (std::has_single_bit(count)) add(mix(step, count), time);
  Past& past = pasts_[std::string(host)];
  if (std::exchange(past.last, step) == step || count > kRoutine) return;
  for (const auto& [other, times] : counts_)
    add(mix(mix(other, std::min(times, kMany)), step), time);
  for (const std::uint64_t other : past.steps) add(mix(mix(other, 0), step), time);
  if (std::ranges::count(past.steps, step) == 0) past.steps.push_back(step);
}

void Encounters::note_start(std::string_view host, Duration time) {
  pasts_[std::string(host)].steps.clear();
  note_step(host, "a start", time);
}

}  // namespace weir::sim
