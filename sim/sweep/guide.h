#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "sim/sweep/workers.h"
#include "sim/world/rng.h"

namespace weir::sim {

/// The memory of a search. For each situation it keeps a run that got there early. It branches the
/// runs of rare situations, at the moment that they got there.
class Guide {
 public:
  explicit Guide(std::uint64_t seed) : rng_(seed) {}

  /// Nothing if it is the turn of a new seed.
  std::optional<Assignment> next();
  void learn(const Assignment& job, const RunResult& result);

  [[nodiscard]] std::size_t situations() const { return situations_.size(); }

 private:
  struct Situation {
    /// The runs that have been in it, and the branches that were made there.
    std::uint64_t visits = 0;
    /// Null if none of them can be branched there.
    std::shared_ptr<const Assignment> run{};
    Branch place{};
    std::uint64_t events = 0;

    /// Less for one that is rare, that leaves much of the workload to do, and whose run is short.
    [[nodiscard]] double price() const;
  };

  Rng rng_;
  std::uint64_t runs_ = 0;
  std::vector<Situation> situations_;
  std::unordered_map<std::uint64_t, std::size_t> numbers_;
};

}  // namespace weir::sim
