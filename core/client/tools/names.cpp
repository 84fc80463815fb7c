// The words that stand for enumerators, in flags and in output alike.

#include "core/client/tools/names.h"

#include <fmt/core.h>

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

Result<Grant> parse_grant(const std::string& text) {
  const std::size_t first = text.find(':');
  const std::size_t second = first == std::string::npos ? first : text.find(':', first + 1);
  for (const Right right : {Right::publish, Right::consume, Right::admin}) {
    if (text.substr(0, first) != to_string(right)) continue;
    Grant grant{.right = right, .namespace_name = ""};
    if (first != std::string::npos)
      grant.namespace_name = text.substr(first + 1, second - first - 1);
    if (second != std::string::npos) grant.filter = text.substr(second + 1);
    return grant;
  }
  return fail(ErrorCode::invalid_argument,
              fmt::format("'{}' does not start with publish, consume or admin", text));
}

}  // namespace weir::tools
