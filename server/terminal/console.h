#pragma once

// Results go to standard output, and everything else to standard error.

#include <cstdint>
#include <string>
#include <string_view>

#include "weir/result.h"

namespace weir::server {

enum class ExitStatus : std::uint8_t { success = 0, failure = 1, usage = 2 };

/// Buffered. A failure shows in the next `flush_output`.
void print(std::string_view text);
Result<void> flush_output();

/// Flushes the output, reports a failure of that or of the command, and gives the exit status.
ExitStatus conclude(Result<void> result);

void print_notice(std::string_view text);
void print_error(std::string_view text);
void print_warning(std::string_view text);

/// Writes the bytes of each control character as `\x0a`. Clients choose parts of some texts, and
/// must not be able to forge a line or drive a terminal.
std::string without_controls(std::string_view text);

/// One line that is rewritten in place and cleared at the end. Shown on a terminal only.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  [[nodiscard]] bool visible() const { return visible_; }
  void show(std::string_view text) const;

 private:
  bool visible_;
};

}  // namespace weir::server
