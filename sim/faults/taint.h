#pragma once

// A replica whose memory has been changed, and the states that come from it.

#include <functional>
#include <memory>
#include <set>
#include <utility>

#include "core/base/trace.h"
#include "weir/program.h"

namespace weir::sim {

/// What bad memory does to a program that is at work.
struct Tampering {
  /// Whether a bit of the state that it is given is to flip, where that state is kept.
  std::function<bool()> flips_state;
  /// Whether a command is to come out wrong.
  std::function<bool()> miscomputes;
};

std::shared_ptr<const Program> fallible(std::shared_ptr<const Program> program,
                                        Tampering tampering);

/// Follows a wrong state through checkpoints and copies. What such replicas report is no evidence:
/// they are judged by what clients see, and every other replica as strictly as ever.
class Taint {
 public:
  /// The entry that the node is applying comes out wrong.
  void begin(NodeId node) { applying_.insert(node); }
  /// If it has applied none since, it was only computing a command again.
  void end(NodeId node) { applying_.erase(node); }
  /// It loads its replicas from its disk again.
  void restart(NodeId node);
  /// Whether the event is from a replica with a right state.
  bool passes(NodeId node, const trace::Event& event);

 private:
  std::set<NodeId> applying_;
  std::set<std::pair<NodeId, GroupId>> replicas_;
  std::set<Digest> digests_;
};

}  // namespace weir::sim
