#pragma once

#include <string>
#include <string_view>

#include "weir/result.h"
#include "weir/types.h"

namespace weir::sim {

/// A number and one of the units us, ms, s, m, h and d, such as "150ms" or "-1.5h".
Result<Duration> parse_duration(std::string_view text);
/// Exact, in the largest unit that needs no fraction.
std::string format_duration(Duration span);
/// Seconds with six decimals.
std::string format_time(Duration time);

}  // namespace weir::sim
