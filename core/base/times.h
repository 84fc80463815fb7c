#pragma once

// Counts, timeouts and dates as people write them.

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/units.h"
#include "weir/result.h"
#include "weir/types.h"

namespace weir {

/// Decimal digits alone, with a value from `least` to `most`.
Result<std::uint64_t> parse_count(std::string_view text, std::uint64_t least, std::uint64_t most);
/// Such as 250ms, 1.5s or 7d.
Result<Duration> parse_positive_duration(std::string_view text);
/// RFC 3339, such as 2024-05-01T12:00:00Z, or a date alone for its start in UTC.
Result<WallTime> parse_time(std::string_view text);

/// Writes exactly what `parse_time` reads back.
std::string format_time(WallTime time);

}  // namespace weir
