#pragma once

// How a client tries again, and when it gives up.

#include <algorithm>
#include <optional>
#include <utility>

#include "core/base/callbacks.h"

namespace weir::routing {

/// The error of an operation whose time ran out. `last` is why its last try failed, if one did.
inline Error timed_out(const std::optional<Error>& last) {
  if (!last) return {ErrorCode::unavailable, "timed out waiting for an answer"};
  return {last->code, "timed out: " + last->message};
}

/// One series of tries: the pause before the next, and why the last one failed. Pauses are short at
/// first, so that a handoff or an election costs little more than it takes. Each has a random
/// length, so that clients which failed together do not come back together.
class Retry {
 public:
  explicit Retry(Environment environment)
      : random_(environment.random), pause_(environment.clock) {}

  /// Wraps a try's callback so that it does nothing once the series is cancelled or destroyed.
  template <class Function>
  [[nodiscard]] auto guard(Function function) const {
    return tries_.guard(std::move(function));
  }
  /// Runs `again` after half of `longest` to all of it, in place of any pause that is under way.
  void pause(Duration longest, Callback again) {
    const Duration half = longest / 2;
    const auto spread = static_cast<std::uint64_t>(half.count());
    pause_.set(spread == 0 ? half : half + Duration(random_.next() % spread), std::move(again));
  }
  /// Pauses for longer each time, up to a limit.
  void back_off(Callback again) {
    pause(std::exchange(longest_, std::min(longest_ + longest_ / 4, kLast)), std::move(again));
  }
  void back_off(Error why, Callback again) {
    note(std::move(why));
    back_off(std::move(again));
  }
  [[nodiscard]] bool pausing() const { return pause_.armed(); }
  /// Ends the pause without a try, and silences the callbacks that were guarded so far.
  void cancel() {
    pause_.cancel();
    tries_.renew();
  }

  void note(Error why) { last_failure_ = std::move(why); }
  [[nodiscard]] const std::optional<Error>& last_failure() const { return last_failure_; }
  [[nodiscard]] Error timed_out() const { return routing::timed_out(last_failure_); }
  /// Makes the pauses short again.
  void note_progress() { longest_ = kFirst; }
  /// Also forgets the last failure.
  void note_success() {
    note_progress();
    last_failure_.reset();
  }

 private:
  static constexpr Duration kFirst = std::chrono::milliseconds(2);
  static constexpr Duration kLast = std::chrono::milliseconds(200);

  Random& random_;
  Duration longest_ = kFirst;
  std::optional<Error> last_failure_;
  Timer pause_;
  Lifetime tries_;
};

/// One timer for many deadlines. It calls `expire` at the earliest and forgets the others, so
/// `expire` must `add` again those that still matter.
class Expiry {
 public:
  Expiry(Clock& clock, Callback expire)
      : clock_(clock), expire_(std::move(expire)), timer_(clock) {}

  void add(MonotonicTime deadline) {
    if (timer_.armed() && next_ <= deadline) return;
    next_ = deadline;
    timer_.set(std::max(deadline - clock_.now(), Duration()), expire_);
  }

 private:
  Clock& clock_;
  Callback expire_;
  MonotonicTime next_;
  Timer timer_;
};

}  // namespace weir::routing
