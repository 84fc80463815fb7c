#pragma once

// Payloads from files and from standard input.

#include <atomic>
#include <cstddef>
#include <optional>
#include <string>

#include "weir/result.h"

namespace weir::cli {

/// The whole file, or all of standard input for `-`. Refuses more than any node would take.
Result<std::string> read_payload(const std::string& path);

/// The same, with a limit of the caller's.
Result<std::string> read_input(const std::string& path, std::size_t max_bytes);

/// Splits standard input at each line feed. A last line needs none.
class LineReader {
 public:
  /// Waits for the next line. Nothing at the end of the input, or once `stop` has been set.
  Result<std::optional<std::string>> next(const std::atomic<bool>& stop);

 private:
  std::string buffer_;
  std::size_t taken_ = 0;
  bool ended_ = false;
};

}  // namespace weir::cli
