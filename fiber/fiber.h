#pragma once

#include <cstddef>
#include <memory>

#include "weir/io.h"

namespace weir {

/// A function with a stack of its own. It must have finished, or never begun, when it is destroyed.
class Fiber {
 public:
  static constexpr std::size_t kStackBytes = std::size_t{512} << 10U;

  explicit Fiber(Callback body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  /// Runs the body until it suspends or ends. An exception that ends it is thrown from here.
  void resume();
  /// Called by the body: returns control to the caller of `resume`.
  void suspend();

  [[nodiscard]] bool begun() const;
  [[nodiscard]] bool finished() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir
