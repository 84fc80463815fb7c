#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/run/stage.h"

namespace weir::sim {

/// A few consumers of one task's own, which have a tracker only for a moment. In between, their
/// partition may move them to its table. Each must come back as the task left it.
class ParkedConsumers {
 public:
  ParkedConsumers(Stage& stage, std::string stream) : stage_(stage), stream_(std::move(stream)) {}

  /// Moves one consumer on or, if the task `may_delete`, perhaps deletes it. Then lists them all.
  void visit(Session& session, Rng& rng, bool may_delete);

 private:
  struct Parked {
    std::string name{};
    /// Nothing until the task has seen the consumer.
    std::optional<std::uint64_t> generation{};
    /// For each key segment, the position that was last acknowledged.
    std::vector<Offset> least{};
    /// The highest position that was sent.
    Offset most{};
  };

  void move_on(Session& session, Parked& parked);
  void check_listing(Session& session, const Parked& deleted) const;
  static void check(const Parked& parked, const Claim& seen);

  Stage& stage_;
  std::string stream_;
  std::array<Parked, 4> consumers_{};
};

}  // namespace weir::sim
