#include "server/terminal/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "real/posix.h"

namespace weir::server {
namespace {

/// One call, so that lines from two threads do not mix.
void to_stderr(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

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
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    // U+0080 to U+009F are controls too.
    const bool wide = byte >= 0x80 && byte < 0xa0 && plain.ends_with('\xc2');
    if (wide) plain.replace(plain.size() - 1, 1, "\\xc2");
    plain += wide || byte < 0x20 || byte == 0x7f ? fmt::format("\\x{:02x}", byte)
                                                 : std::string(1, letter);
  }
  return plain;
}

Progress::Progress() : visible_(::isatty(STDERR_FILENO) == 1) {}

Progress::~Progress() { show(""); }

void Progress::show(std::string_view text) const {
  if (visible_) to_stderr(fmt::format("\r\x1b[K{}", text));
}

}  // namespace weir::server
