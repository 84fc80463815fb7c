#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/frontends/kafka/status.h"

namespace weir::kafka {

/// As in a batch's attributes.
enum class Compression : std::uint8_t { none, gzip, snappy, lz4, zstd };

/// Stops, with `message_too_large`, as soon as there would be more than `limit` bytes.
Checked<std::string> inflate(Compression compression, std::string_view packed, std::size_t limit);
/// In the form that every client reads.
std::string deflate(Compression compression, std::string_view plain);

}  // namespace weir::kafka
