#pragma once

#include <vector>

#include "sim/run/stage.h"

namespace weir::sim {

/// The nodes that stay broken while the rest of the cluster must get its work done.
class Minority {
 public:
  /// The members of each group.
  using Groups = std::vector<std::vector<NodeId>>;

  explicit Minority(Stage& stage) : stage_(stage) {}

  /// Breaks those of the plan's `left_down` that every group can spare.
  void hold(const Groups& groups);
  void restore();
  [[nodiscard]] const std::vector<NodeId>& held() const { return held_; }
  [[nodiscard]] bool empty() const { return held_.empty(); }

 private:
  void disable(Server& server);
  void cut(const Host& one, const Host& other);

  Stage& stage_;
  std::vector<NodeId> held_;
  std::vector<Callback> repairs_;
};

}  // namespace weir::sim
