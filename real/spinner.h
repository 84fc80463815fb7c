#pragma once

#include <chrono>
#include <thread>
#include <utility>

namespace weir::real {

/// Lets a thread poll for a moment instead of sleeping. Putting a processor to sleep and waking it
/// can take a fifth as long as a sync on a fast disk.
class Spinner {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::microseconds kLongest{400};

  /// Gives false if `ready` has not held by the deadline.
  bool until(Clock::time_point deadline, auto ready) {
    for (Clock::time_point now = Clock::now(); now < deadline && now >= resting_until_;) {
      if (ready()) return true;
      std::this_thread::yield();
      const Clock::time_point before = std::exchange(now, Clock::now());
      // Other threads want this processor, so stop polling for a while. A thread that sleeps gets
      // the processor back at once, and one that yields does not.
      if (now - before > kLongest) resting_until_ = now + 100 * (now - before);
    }
    return false;
  }

 private:
  Clock::time_point resting_until_;
};

}  // namespace weir::real
