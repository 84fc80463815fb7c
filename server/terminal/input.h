#pragma once

// Payloads from files and from standard input.

#include <atomic>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/lines.h"
#include "weir/result.h"

namespace weir::server {

/// The whole file, or all of standard input for `-`. Refuses more than any node would take.
Result<std::string> read_payload(const std::string& path);

/// The same, with a limit of the caller's.
Result<std::string> read_input(const std::string& path, std::size_t max_bytes);

/// Splits standard input into lines, which are the same however an editor has saved them.
///
/// Line endings and UTF-8's byte-order marks are dropped. All other bytes stay as they are. A last
/// line needs no ending. Input that begins with the mark of UTF-16 or UTF-32 is an error.
class LineReader {
 public:
  /// Waits for the next line. Nothing at the end of the input, or once `stop` has been set.
  Result<std::optional<std::string>> next(const std::atomic<bool>& stop);

 private:
  /// Adds what standard input has to the buffer.
  Result<void> fill();
  std::string cut(std::size_t end);

  std::string buffer_;
  char ending_ = '\n';
  std::size_t lines_ = 0;
  std::size_t taken_ = 0;
  bool ended_ = false;
};

}  // namespace weir::server
