#include "fiber/fiber.h"

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cxxabi.h>

#include <cstring>
#include <exception>
#include <mutex>
#include <utility>
#include <vector>

#if defined(__SANITIZE_ADDRESS__)
#define WEIR_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define WEIR_ADDRESS_SANITIZER
#endif
#endif

#ifdef WEIR_ADDRESS_SANITIZER
#include <sanitizer/common_interface_defs.h>
#endif

namespace weir {
namespace {

namespace context = boost::context;

/// Mapping a stack and its guard page takes longer than most tasks run, so stacks are used again.
class StackPool {
 public:
  static context::stack_context allocate() {
    Spares& all = spares();
    const std::lock_guard lock(all.mutex);
    if (all.stacks.empty())
      return context::protected_fixedsize_stack(Fiber::kStackBytes).allocate();
    const context::stack_context stack = all.stacks.back();
    all.stacks.pop_back();
    return stack;
  }

  static void deallocate(context::stack_context& stack) {
    Spares& all = spares();
    const std::lock_guard lock(all.mutex);
    if (all.stacks.size() < kMaxSpare) return all.stacks.push_back(stack);
    context::protected_fixedsize_stack(Fiber::kStackBytes).deallocate(stack);
  }

 private:
#ifdef WEIR_ADDRESS_SANITIZER
  static constexpr std::size_t kMaxSpare = 0;  // The frames that never returned are still poisoned.
#else
  static constexpr std::size_t kMaxSpare = 1024;
#endif

  struct Spares {
    std::mutex mutex;
    std::vector<context::stack_context> stacks;
  };

  /// Never destroyed, since a thread may end its fibers while the program exits.
  static Spares& spares() {
    static auto* const all = new Spares();
    return *all;
  }
};

struct Stack {
  const void* bottom = nullptr;
  std::size_t size = 0;
};

// AddressSanitizer must be told which stack is in use, or a throw gives false reports.
#ifdef WEIR_ADDRESS_SANITIZER
void begin_switch(void** saved, Stack to) {
  __sanitizer_start_switch_fiber(saved, to.bottom, to.size);
}
void end_switch(void* saved, Stack& from) {
  __sanitizer_finish_switch_fiber(saved, &from.bottom, &from.size);
}
#else
void begin_switch(void** /*saved*/, Stack /*to*/) {}
void end_switch(void* /*saved*/, Stack& /*from*/) {}
#endif

/// The Itanium ABI's per-thread record of exceptions. Each fiber needs its own, or two that suspend
/// inside `catch` rethrow each other's.
struct ExceptionGlobals {
  void* caught = nullptr;
  unsigned int uncaught = 0;
};

void swap_with_thread(ExceptionGlobals& own) {
  void* globals = abi::__cxa_get_globals();
  const ExceptionGlobals next = own;
  std::memcpy(static_cast<void*>(&own), globals, sizeof own);
  std::memcpy(globals, &next, sizeof next);
}

}  // namespace

struct Fiber::State {
  Callback body;
  context::fiber inside;
  context::fiber outside;
  Stack own_stack;
  Stack outer_stack;
  void* own_frames = nullptr;
  ExceptionGlobals exceptions;
  std::exception_ptr escaped;
  bool begun = false;
  bool finished = false;

  void create() {
    const context::stack_context stack = StackPool::allocate();
    own_stack = {static_cast<char*>(stack.sp) - stack.size, stack.size};
    inside = context::fiber(std::allocator_arg, context::preallocated(stack.sp, stack.size, stack),
                            StackPool(), [this](context::fiber&& caller) {
                              end_switch(nullptr, outer_stack);
                              outside = std::move(caller);
                              run();
                              return std::move(outside);
                            });
  }

  void run() {
    try {
      std::exchange(body, nullptr)();
    } catch (...) {
      escaped = std::current_exception();
    }
    finished = true;
    // Boost still returns through frames of this fiber, so they are freed later, from outside.
    begin_switch(&own_frames, outer_stack);
  }

  /// Tells the sanitizer, and only the sanitizer, of a switch to the finished fiber and away for
  /// good.
  void free_frames() const {
    void* frames = nullptr;
    Stack current;
    begin_switch(&frames, own_stack);
    end_switch(own_frames, current);
    begin_switch(nullptr, current);
    end_switch(frames, current);
  }
};

Fiber::Fiber(Callback body) : state_(std::make_unique<State>()) { state_->body = std::move(body); }

Fiber::~Fiber() = default;

void Fiber::resume() {
  State& state = *state_;
  if (!std::exchange(state.begun, true)) state.create();
  void* frames = nullptr;
  Stack left;
  swap_with_thread(state.exceptions);
  begin_switch(&frames, state.own_stack);
  state.inside = std::move(state.inside).resume();
  end_switch(frames, left);
  swap_with_thread(state.exceptions);
  if (state.finished) state.free_frames();
  if (state.escaped) std::rethrow_exception(std::exchange(state.escaped, nullptr));
}

void Fiber::suspend() {
  State& state = *state_;
  begin_switch(&state.own_frames, state.outer_stack);
  state.outside = std::move(state.outside).resume();
  end_switch(state.own_frames, state.outer_stack);
}

bool Fiber::begun() const { return state_->begun; }
bool Fiber::finished() const { return state_->finished; }

}  // namespace weir
