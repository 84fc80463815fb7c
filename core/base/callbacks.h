#pragma once

// Callbacks that end with the object that asked for them.

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "weir/io.h"

namespace weir {

/// Ties callbacks to the object that holds this member: a guarded callback does nothing once the
/// `Lifetime` has been destroyed or renewed.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;
  ~Lifetime() = default;

  template <class Function>
  [[nodiscard]] auto guard(Function function) const {
    return [alive = watch(), function = std::move(function)](auto&&... arguments) mutable {
      if (!alive.expired()) function(std::forward<decltype(arguments)>(arguments)...);
    };
  }
  /// Expires with the lifetime: for going on after a call that may have destroyed the owner.
  [[nodiscard]] std::weak_ptr<void> watch() const { return token_; }
  void renew() { token_ = std::make_shared<char>(); }

 private:
  std::shared_ptr<char> token_ = std::make_shared<char>();
};

/// One deferrable timer, cancelled when it is set again or destroyed.
class Timer {
 public:
  explicit Timer(Clock& clock) : clock_(clock) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  template <class Function>
  void set(Duration delay, Function fire) {
    cancel();
    id_ = clock_.deferrable(delay, [this, fire = std::move(fire)]() mutable {
      id_ = TimerId();
      fire();
    });
  }
  void cancel() {
    if (armed()) clock_.cancel(std::exchange(id_, TimerId()));
  }
  [[nodiscard]] bool armed() const { return id_ != TimerId(); }

 private:
  Clock& clock_;
  TimerId id_;
};

/// Work that runs once, later in this turn of the loop, however often it was requested. This is how
/// the core batches.
class Deferred {
 public:
  Deferred(Tasks& tasks, Callback work) : tasks_(tasks), work_(std::move(work)) {}

  void request() {
    if (std::exchange(requested_, true)) return;
    tasks_.post(lifetime_.guard([this] {
      requested_ = false;
      work_();
    }));
  }

 private:
  Tasks& tasks_;
  Callback work_;
  bool requested_ = false;
  Lifetime lifetime_;
};

/// A callback that runs `done` on its `count`th call. `count` is at least 1. Its copies share
/// `done`, which may hold much.
inline Callback after_calls(std::size_t count, Callback done) {
  return [shared = std::make_shared<std::pair<std::size_t, Callback>>(count, std::move(done))] {
    if (--shared->first == 0) shared->second();
  };
}

/// For `std::visit` with one lambda for each alternative.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace weir
