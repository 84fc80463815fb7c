#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weir::sim::kafka {

/// As in a batch's attributes.
enum class Compression : std::uint8_t { none, gzip, snappy, lz4, zstd };

/// With `framed`, snappy's block gets the header of Java's library.
std::string compress(Compression compression, std::string_view plain, bool framed = false);
/// Throws unless `packed` is whole, with nothing after its end.
std::string decompress(Compression compression, std::string_view packed);

}  // namespace weir::sim::kafka
