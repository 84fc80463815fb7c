#include "server/terminal/text_file.h"

#include <fmt/core.h>
#include <utf8cpp/utf8.h>

#include <algorithm>
#include <array>

#include "server/terminal/input.h"

namespace weir::server {
namespace {

using namespace std::string_view_literals;

std::string with_line_feeds(std::string_view text) {
  std::string clean;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("\r\n")) continue;
    clean += text[at] == '\r' ? '\n' : text[at];
  }
  return clean;
}

}  // namespace

Result<std::string> read_text(const std::string& path, std::size_t max_bytes) {
  Result<std::string> bytes = read_input(path, max_bytes);
  if (!bytes) return bytes;
  std::string_view rest = *bytes;
  while (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
  // The end-of-file mark of DOS, which `copy` still appends.
  if (rest.ends_with('\x1a')) rest.remove_suffix(1);
  std::string text = with_line_feeds(rest);
  if (text.find('\0') != std::string::npos) {
    return fail(
        ErrorCode::invalid_argument,
        fmt::format("{} holds NUL bytes, as UTF-16 and UTF-32 do; save the file as UTF-8", path));
  }
  const auto invalid = utf8::find_invalid(text.begin(), text.end());
  if (invalid == text.end()) return text;
  return fail(ErrorCode::invalid_argument,
              fmt::format("{}, line {}: the text is not UTF-8; save the file as UTF-8", path,
                          std::count(text.begin(), invalid, '\n') + 1));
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

}  // namespace weir::server
