#pragma once

#include <stdexcept>

namespace weir {

/// One of our own invariants is broken. Nothing in the core catches this: the process's owner
/// reports it and stops the process.
class AssertionFailure : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

[[noreturn]] void assertion_failed(const char* condition, const char* file, int line);
/// For an implementation of `Tasks`, when the event loop itself would wait.
[[noreturn]] inline void blocked_on_loop() {
  throw AssertionFailure("a callback has blocked its event loop; only a task may wait or sleep");
}

}  // namespace weir

/// On in every build. For our own mistakes only: input never reaches one.
#define WEIR_ASSERT(condition) \
  ((condition) ? static_cast<void>(0) : ::weir::assertion_failed(#condition, __FILE__, __LINE__))
