#include "server/terminal/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>

#include "real/posix.h"

namespace weir::server {
namespace {

/// One call, so that lines from two threads do not mix.
void to_stderr(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

/// The bytes of the control character with which the text begins, or zero. Those of Unicode
/// count, and so do the marks that turn the direction of the text after them.
std::size_t control_size(std::string_view text) {
  const auto begins_within = [text](std::string_view first, std::string_view last) {
    const std::string_view start = text.substr(0, first.size());
    return start.size() == first.size() && first <= start && start <= last;
  };
  if (static_cast<unsigned char>(text.front()) < 0x20 || text.front() == 0x7f) return 1;
  if (begins_within("\xc2\x80", "\xc2\x9f")) return 2;
  // U+2028 to U+202E, and U+2066 to U+2069.
  const bool turns = begins_within("\xe2\x80\xa8", "\xe2\x80\xae") ||
                     begins_within("\xe2\x81\xa6", "\xe2\x81\xa9");
  return turns ? 3 : 0;
}

}  // namespace

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

Result<void> flush_output() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return {};
  return fail(real::file_error(errno, "write to", "standard output"));
}

ExitStatus conclude(Result<void> result) {
  if (Result<void> flushed = flush_output(); result) result = std::move(flushed);
  if (result) return ExitStatus::success;
  print_error(result.error().message);
  return ExitStatus::failure;
}

void print_notice(std::string_view text) { to_stderr(fmt::format("weir: {}\n", text)); }

void print_error(std::string_view text) { print_notice(text); }

void print_warning(std::string_view text) { to_stderr(fmt::format("weir: warning: {}\n", text)); }

std::string without_controls(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const std::size_t size = control_size(text);
    if (size == 0) plain += text.front();
    for (const char byte : text.substr(0, size)) {
      plain += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return plain;
}

Progress::Progress() : visible_(::isatty(STDERR_FILENO) == 1) {}

Progress::~Progress() { show(""); }

void Progress::show(std::string_view text) const {
  if (visible_) to_stderr(fmt::format("\r\x1b[K{}", text));
}

}  // namespace weir::server
