#include "sim/cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

namespace weir::sim::cli {

using namespace std::chrono_literals;

Progress::Progress()
    : on_terminal_(isatty(STDERR_FILENO) != 0), interval_(on_terminal_ ? 200ms : 60'000ms) {}

void Progress::show(const std::string& line) {
  next_ = Clock::now() + interval_;
  clear();
  fmt::print(stderr, "{}{}", line, on_terminal_ ? "" : "\n");
}

void Progress::announce(const std::string& line) const {
  if (Clock::now() - began_ < 10s) return;
  clear();
  fmt::print(stderr, "{}\n", line);
}

void Progress::clear() const {
  if (on_terminal_) fmt::print(stderr, "\r\x1b[K");
}

}  // namespace weir::sim::cli
