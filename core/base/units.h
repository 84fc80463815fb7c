#pragma once

// Durations and sizes as people write them, in flags, configuration files and plans.

#include <cstdint>
#include <string>
#include <string_view>

#include "weir/result.h"
#include "weir/types.h"

namespace weir {

/// A number and one of the units us, ms, s, m, h and d, such as 150ms or -1.5h.
Result<Duration> parse_duration(std::string_view text);
/// Such as 4096, 64MiB or 1GB.
Result<std::uint64_t> parse_size(std::string_view text);

/// These two are exact, in the largest unit that needs no fraction.
std::string format_duration(Duration duration);
std::string format_size(std::uint64_t bytes);

}  // namespace weir
