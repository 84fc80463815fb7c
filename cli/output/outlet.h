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
/// Text written to a file or a terminal has arrived. A pipe only holds text for a reader, and loses
/// it if that reader dies, so there a text has arrived once it has been read. A local socket counts
/// as a pipe. Readers take all that they find into a buffer of their own, so a command should send
/// one message at a time.
class Outlet {
 public:
  /// From here on, a write that fails gives an error and not a signal.
  Outlet();
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;
  ~Outlet();

  [[nodiscard]] bool is_pipe() const { return kind_ != Kind::file; }

  /// Begins the next text. The previous text must have arrived.
  void begin(std::string text);
  /// Goes on writing the text. False if the text has not all arrived within `patience`.
  Result<bool> arrives_within(Duration patience);

  /// How many of the text's bytes have been written, and how many of those may have been read.
  [[nodiscard]] std::size_t written() const { return written_; }
  [[nodiscard]] std::size_t taken() const;
  [[nodiscard]] bool all_written() const { return written_ == text_.size(); }

 private:
  enum class Kind : std::uint8_t { file, pipe, socket };

  Result<void> write_some();
  /// Whether the reader has read all that was written. Fails if the reader has gone before that.
  [[nodiscard]] Result<bool> drained() const;

  Kind kind_ = Kind::file;
  /// The pipe's original capacity, if the outlet has changed the capacity.
  int former_capacity_ = 0;
  std::string text_;
  std::size_t written_ = 0;
};

}  // namespace weir::cli
