// The words that stand for enumerators, in flags and in output alike.

#include "core/client/tools/names.h"

namespace weir::tools {

std::string_view to_string(HandoffPhase phase) {
  switch (phase) {
    case HandoffPhase::moving:
      return "moving";
    case HandoffPhase::committed:
      return "committed";
    case HandoffPhase::aborted:
      return "aborted";
  }
  return "unknown";
}

std::string_view to_string(NodeState state) {
  switch (state) {
    case NodeState::active:
      return "active";
    case NodeState::joining:
      return "joining";
    case NodeState::draining:
      return "draining";
    case NodeState::leaving:
      return "leaving";
  }
  return "unknown";
}

std::string_view to_string(Right right) {
  switch (right) {
    case Right::publish:
      return "publish";
    case Right::consume:
      return "consume";
    case Right::admin:
      return "admin";
  }
  return "unknown";
}

std::string_view to_string(WhenFull policy) {
  return policy == WhenFull::refuse ? "refuse" : "drop-oldest";
}

}  // namespace weir::tools
