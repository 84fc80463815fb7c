#pragma once

#include <string_view>

namespace weir::sim {

/// The promise that a failure of this name has broken, for a reader who does not know the checks.
std::string_view promise_of(std::string_view check);

}  // namespace weir::sim
