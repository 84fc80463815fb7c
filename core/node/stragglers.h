#pragma once

#include <map>

#include "core/node/replicas.h"

namespace weir::node {

/// Frees the segment files that a few delayed or parked messages keep on disk, in the queues that
/// this node leads. It reads those messages and logs them, and each replica then keeps them in the
/// queue's state and drops the file.
class Stragglers {
 public:
  Stragglers(const partition::Context& context, const Replicas& replicas)
      : context_(context), replicas_(replicas) {}

  /// Looks at one segment file of each queue.
  void tick();

 private:
  struct Search {
    Offset next;
    /// When each segment was last read, if that was lately.
    std::map<Offset, MonotonicTime> tried;
  };

  const partition::Context& context_;
  const Replicas& replicas_;
  std::map<GroupId, Search> searches_;
  Lifetime lifetime_;
};

}  // namespace weir::node
