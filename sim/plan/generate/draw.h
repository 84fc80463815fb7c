#pragma once

// Draws for a plan that is being generated. They work only inside `run_generator`.

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <vector>

#include "sim/plan/scenario.h"

namespace weir::sim {

/// Runs `make` as a RapidCheck generator under this seed.
Plan run_generator(std::uint64_t seed, const std::function<Plan()>& make);

namespace draw {

/// From 0 up to, but not including, `bound`.
std::uint64_t below(std::uint64_t bound);

inline bool percent(std::uint32_t chance) { return below(100) < chance; }

inline std::uint32_t within(Range range) {
  return range.lowest + static_cast<std::uint32_t>(below(range.highest - range.lowest + 1));
}

/// Whole milliseconds, which keep plans readable.
inline Duration between(Duration low, Duration high) {
  constexpr std::chrono::milliseconds kStep(1);
  return low + kStep * static_cast<std::int64_t>(below((high - low) / kStep + 1));
}

template <class T>
T one_of(std::initializer_list<T> items) {
  return items.begin()[below(items.size())];
}

template <class T>
T one_of(const std::vector<T>& items) {
  return items[below(items.size())];
}

}  // namespace draw
}  // namespace weir::sim
