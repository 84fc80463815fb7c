#pragma once

#include <string>

#include "core/base/units.h"

namespace weir::sim {

/// Seconds with six decimals.
std::string format_time(Duration time);

}  // namespace weir::sim
