#pragma once

// Lines of text as editors save them.

#include <string_view>

namespace weir {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

/// Whether the bytes begin as UTF-16 or UTF-32 do. Split at line feeds, those would be garbage.
inline bool has_wide_mark(std::string_view bytes) {
  using namespace std::string_view_literals;
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") ||
         bytes.starts_with("\0\0\xfe\xff"sv);
}

/// Without carriage returns at its end, or a mark, which each of some joined files begins with.
inline std::string_view bare_line(std::string_view line) {
  while (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  while (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

}  // namespace weir
