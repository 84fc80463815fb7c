#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "weir/types.h"

namespace weir::sim {

/// Folds `value` into `state`, with the finaliser of SplitMix64.
constexpr std::uint64_t mix(std::uint64_t state, std::uint64_t value) {
  std::uint64_t bits = (state ^ value) + 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

constexpr std::uint64_t mix(std::uint64_t state, std::string_view text) {
  for (const char letter : text) {
    state = (state ^ static_cast<unsigned char>(letter)) * 0x100000001b3U;
  }
  return mix(state, text.size());
}

/// A stream of random numbers that is the same under every compiler and standard library.
class Rng {
 public:
  explicit Rng(std::uint64_t seed) : seed_(seed) {}
  /// Its numbers, and those of its streams, also depend on what `twist` holds as they are drawn.
  Rng(std::uint64_t seed, const std::uint64_t& twist) : seed_(seed), twist_(&twist) {}

  /// Another stream, which depends on the label but not on what has been drawn from this one.
  [[nodiscard]] Rng stream(std::string_view label, std::uint64_t number = 0) const {
    return {mix(mix(seed_, label), number), *twist_};
  }

  std::uint64_t next() { return mix(seed_ ^ *twist_, ++drawn_ * 0x9e3779b97f4a7c15U); }
  /// From 0 up to, but not including, `bound`, which is not zero.
  std::uint64_t below(std::uint64_t bound) { return next() % bound; }
  bool percent(std::uint64_t chance) { return below(100) < chance; }
  /// Both ends included.
  Duration between(Duration low, Duration high) {
    return low + Duration(below(static_cast<std::uint64_t>((high - low).count()) + 1));
  }
  template <class Container>
  auto& pick(Container& items) {
    return items[below(items.size())];
  }

 private:
  static constexpr std::uint64_t kNoTwist = 0;

  std::uint64_t seed_;
  const std::uint64_t* twist_ = &kNoTwist;
  std::uint64_t drawn_ = 0;
};

}  // namespace weir::sim
