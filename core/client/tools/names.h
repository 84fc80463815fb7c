#pragma once

// The words by which the commands and the HTTP API show values.

#include <string_view>

#include "weir/client.h"

namespace weir::tools {

std::string_view to_string(HandoffPhase phase);
std::string_view to_string(NodeState state);
std::string_view to_string(Right right);
std::string_view to_string(WhenFull policy);

/// RIGHT[:NAMESPACE[:FILTER]]. The namespace stays empty if it is left out.
Result<Grant> parse_grant(const std::string& text);

}  // namespace weir::tools
