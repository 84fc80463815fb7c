#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

#include "weir/result.h"
#include "weir/types.h"

namespace weir::cli {

/// Standard output, for a command that confirms to the cluster what it has printed.
///
/// A file or a terminal has what was written to it. A pipe only holds it for a reader, and loses it
/// if that reader dies, so there a text has arrived once it has been read. A local socket counts as
/// a pipe. Readers take all that they find into a buffer of their own, so a command should send
/// them one message at a time.
class Outlet {
 public:
  /// From here on, a write that fails gives an error and not a signal.
  Outlet();
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;
  ~Outlet();

  [[nodiscard]] bool is_pipe() const { return kind_ != Kind::file; }

  /// Replaces the last text, which has arrived.
  void begin(std::string text);
  /// Sends the text on. False if it has not all arrived after this long.
  Result<bool> arrives_within(Duration patience);

  /// How many of the text's bytes have been written, and how many of those may have been read.
  [[nodiscard]] std::size_t written() const { return written_; }
  [[nodiscard]] std::size_t taken() const;
  [[nodiscard]] bool all_written() const { return written_ == text_.size(); }

 private:
  enum class Kind : std::uint8_t { file, pipe, socket };

  Result<void> write_some();
  /// Whether the reader has all that was written. Fails if it has gone without that.
  [[nodiscard]] Result<bool> drained() const;

  Kind kind_ = Kind::file;
  /// The pipe's capacity, if this has changed it.
  int former_capacity_ = 0;
  std::string text_;
  std::size_t written_ = 0;
};

}  // namespace weir::cli
