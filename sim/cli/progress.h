#pragma once

#include <chrono>
#include <string>

namespace weir::sim::cli {

/// On a terminal, one line of standard error that is rewritten in place. In a log, a line a minute.
class Progress {
 public:
  Progress();

  [[nodiscard]] bool due() const { return Clock::now() >= next_; }
  void show(const std::string& line);
  /// A line that stays. Work that has only just begun will soon tell it anyway, and stays silent.
  void announce(const std::string& line) const;
  void clear() const;

 private:
  using Clock = std::chrono::steady_clock;

  bool on_terminal_;
  Clock::duration interval_;
  Clock::time_point began_ = Clock::now();
  Clock::time_point next_ = began_ + interval_;
};

}  // namespace weir::sim::cli
