#pragma once

/// \file
/// `Future`, the result of an operation in flight.

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "weir/io.h"

namespace weir {
namespace detail {

/// Carries one value from the event loop to one task. Not part of the API.
template <class T>
class Slot {
 public:
  void set(T value) {
    value_.emplace(std::move(value));
    if (state_.exchange(State::full, std::memory_order_acq_rel) == State::awaited) waker_->wake();
  }

  [[nodiscard]] bool full() const { return state_.load(std::memory_order_acquire) == State::full; }

  T take(Tasks& tasks) {
    if (!full()) {
      waker_ = tasks.waker();
      State expected = State::empty;
      state_.compare_exchange_strong(expected, State::awaited, std::memory_order_acq_rel);
      while (!full()) tasks.block();
    }
    return std::move(value_).value();
  }

 private:
  enum class State : std::uint8_t { empty, awaited, full };

  std::atomic<State> state_{State::empty};
  std::shared_ptr<Waker> waker_;
  std::optional<T> value_;
};

}  // namespace detail

/// The result of an operation in flight. Destroying the future does not cancel the operation.
template <class T>
class Future {
 public:
  /// For Weir's own use.
  Future(Tasks& tasks, std::shared_ptr<detail::Slot<T>> slot)
      : tasks_(&tasks), slot_(std::move(slot)) {}
  Future(Future&&) noexcept = default;
  Future& operator=(Future&&) noexcept = default;
  Future(const Future&) = delete;
  Future& operator=(const Future&) = delete;
  ~Future() = default;

  /// Whether `get` would return at once.
  [[nodiscard]] bool ready() const { return slot_->full(); }
  /// Blocks the calling task until the result is there. Call it once.
  T get() { return slot_->take(*tasks_); }

 private:
  Tasks* tasks_;
  std::shared_ptr<detail::Slot<T>> slot_;
};

}  // namespace weir
