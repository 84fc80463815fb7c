#pragma once

// Numbers, sizes and times as people write them.

#include <cstdint>
#include <string>
#include <string_view>

#include "weir/result.h"
#include "weir/types.h"

namespace weir::cli {

/// Decimal digits alone, with a value from `least` to `most`.
Result<std::uint64_t> parse_count(std::string_view text, std::uint64_t least, std::uint64_t most);
/// Such as 250ms, 1.5s or 7d. Above zero.
Result<Duration> parse_duration(std::string_view text);
/// Such as 4096, 64MiB or 1GB.
Result<std::uint64_t> parse_size(std::string_view text);
/// RFC 3339, such as 2024-05-01T12:00:00Z, or a date alone for its start in UTC.
Result<WallTime> parse_time(std::string_view text);

/// These three write exactly what the parsers read back.
std::string format_duration(Duration duration);
std::string format_size(std::uint64_t bytes);
std::string format_time(WallTime time);

}  // namespace weir::cli
