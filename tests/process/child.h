#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/process/scratch.h"

namespace weir::test {

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// A time that only something stuck would take.
inline constexpr std::chrono::seconds kPatience{120};

/// Polls `done`. False if it has not held in time.
[[nodiscard]] bool eventually(const std::function<bool()>& done,
                              std::chrono::seconds patience = kPatience);

/// A process that ends with this object, or with the thread that made it, whichever goes first.
class Child {
 public:
  /// `environment` is all that it gets, as NAME=VALUE, but for ThreadSanitizer's options. It starts
  /// in a directory of its own.
  explicit Child(Words command, Words environment = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Writes to its standard input. What it no longer reads is dropped.
  void send(std::string_view bytes);
  void signal(int number);
  /// Closes its input and waits. Gives the exit status, or 128 plus the signal that ended it.
  int wait(std::chrono::seconds patience = kPatience);
  [[nodiscard]] bool running();

  /// What it has written so far.
  [[nodiscard]] std::string out() const { return read_file(home_ / "stdout"); }
  [[nodiscard]] std::string err() const { return read_file(home_ / "stderr"); }
  /// Waits until it has written `text` to either stream. Throws if it ends without that.
  void await(std::string_view text);

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] const Scratch& home() const { return home_; }

 private:
  Scratch home_;
  real::Descriptor input_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

}  // namespace weir::test
