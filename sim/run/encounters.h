#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "weir/types.h"

namespace weir::sim {

/// A situation that a run has been in, and when it first was.
struct Encounter {
  std::uint64_t situation = 0;
  Duration time{};
};

/// Tells apart the situations that a run passes through, for a search. A situation is a step, such
/// as a probe, a mark or a start, with one fact of its past: how often it has come, how often
/// another has, or that the same process has taken another.
class Encounters {
 public:
  void note_step(std::string_view host, std::string_view name, Duration time);
  /// The host has a new process.
  void note_start(std::string_view host, Duration time);

  /// In the order of time.
  std::vector<Encounter> all;

 private:
  struct Past {
    std::uint64_t last = 0;
    std::vector<std::uint64_t> steps{};
  };

  void add(std::uint64_t situation, Duration time);

  std::map<std::uint64_t, std::uint64_t> counts_;
  std::map<std::string, Past, std::less<>> pasts_;
  std::unordered_set<std::uint64_t> seen_;
};

}  // namespace weir::sim
