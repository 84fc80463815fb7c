#include "tools/weir/text_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tools/weir/input.h"
#include "tools/weir/transcoder.h"

namespace weir::cli {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kMaxTextBytes = std::size_t{1} << 20U;

const char* encoding_of(std::string_view bytes) {
  if (const char* marked = marked_encoding(bytes)) return marked;
  // Without a mark, the zero half of a first ASCII character gives UTF-16 away.
  if (bytes.starts_with('\0')) return "UTF-16BE";
  return bytes.size() > 1 && bytes[1] == '\0' ? "UTF-16LE" : "UTF-8";
}

std::string with_line_feeds(std::string_view text) {
  std::string clean;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("\r\n")) continue;
    clean += text[at] == '\r' ? '\n' : text[at];
  }
  return clean;
}

}  // namespace

Result<std::string> read_text(const std::string& path) {
  Result<std::string> bytes = read_input(path, kMaxTextBytes);
  if (!bytes) return bytes;
  const char* encoding = encoding_of(*bytes);
  std::string converted;
  const bool valid = Transcoder(encoding).convert(*bytes, converted) && bytes->empty();
  std::string_view rest = converted;
  while (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
  // The end-of-file mark of DOS, which `copy` still appends.
  if (rest.ends_with('\x1a')) rest.remove_suffix(1);
  std::string text = with_line_feeds(rest);
  if (valid) return text;
  return fail(ErrorCode::invalid_argument,
              fmt::format("{}, line {}: the text is not {}; save the file as UTF-8", path,
                          std::ranges::count(text, '\n') + 1, encoding));
}

Result<std::string> read_password(const std::string& path) {
  Result<std::string> text = read_text(path);
  if (!text) return text;
  std::string line = text->substr(0, text->find('\n'));
  if (!line.empty()) return line;
  return fail(ErrorCode::invalid_argument, fmt::format("the first line of {} holds no password",
                                                       path == "-" ? "standard input" : path));
}

std::string_view trimmed(std::string_view text) {
  constexpr std::array kBlanks{" "sv, "\t"sv, "\n"sv, "\u00a0"sv, "\u202f"sv, "\u200b"sv};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : kBlanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

}  // namespace weir::cli
