#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "sim/plan/scenario.h"

namespace weir::sim {

inline bool is_handoff_step(Aim aim) {
  return aim >= Aim::image_fetch || aim == Aim::replica_removal;
}

/// The draws that all kinds of fault share, for a plan that is being generated.
struct FaultDraws {
  /// Keeps the faults in the order of their times, for the reader.
  void schedule(FaultPlan fault);
  [[nodiscard]] bool lists(FaultKind kind) const;
  [[nodiscard]] std::vector<NodeId> some_nodes(std::uint32_t count) const;
  /// Its time and its length, and how strong it is.
  [[nodiscard]] FaultPlan basic(FaultKind kind) const;
  /// The kinds that this seed switches on, each as often as its weight. Empty if none `fits`.
  [[nodiscard]] std::vector<FaultKind> swarm(const std::function<bool(FaultKind)>& fits) const;
  void aim(FaultPlan& fault, Aim step) const;

  const Family& scenario;
  Plan& plan;
  std::vector<FaultPlan> handoffs{};
  /// The faults that lead to handoffs, whether the operator or the controller begins them.
  std::vector<FaultPlan> moves{};
};

}  // namespace weir::sim
