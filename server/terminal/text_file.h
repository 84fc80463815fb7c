#pragma once

// Text as editors really save it.

#include <cstddef>
#include <string>
#include <string_view>

#include "weir/result.h"

namespace weir::server {

inline constexpr std::size_t kMaxTextBytes = std::size_t{1} << 20U;

/// A file, or standard input for `-`, as UTF-8 with line feeds and without a byte-order mark.
/// A file in any other encoding is an error.
Result<std::string> read_text(const std::string& path, std::size_t max_bytes = kMaxTextBytes);

/// The first line of such a file. Blanks count, and an empty one is an error.
Result<std::string> read_password(const std::string& path);

/// Without blanks at either end, the no-break and zero-width spaces of pasted text included.
std::string_view trimmed(std::string_view text);

}  // namespace weir::server
