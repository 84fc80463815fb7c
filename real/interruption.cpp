#include "real/interruption.h"

#include <semaphore.h>

#include <atomic>
#include <chrono>
#include <csignal>

#include "real/posix.h"

namespace weir::real {
namespace {

using SignalTime = std::chrono::steady_clock::time_point;

// A signal handler can reach only globals, and may post a semaphore but not take a lock.
sem_t signal_came;
std::atomic<SignalTime> first_signal_at;

void on_stop_signal(int number) {
  const SignalTime now = std::chrono::steady_clock::now();
  SignalTime first;
  if (first_signal_at.compare_exchange_strong(first, now)) {
    ::sem_post(&signal_came);
  } else if (now - first > std::chrono::seconds(1)) {
    // Only after a second, since timeout(1) and some supervisors signal a process and then its
    // group.
    std::signal(number, SIG_DFL);
    std::raise(number);
  }
}

void handle_stop_signals(void (*handler)(int)) {
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, handler);
}

}  // namespace

Interruption::Interruption() {
  ::sem_init(&signal_came, 0, 0);
  first_signal_at = SignalTime();
  relay_ = std::jthread([this] {
    real::uninterrupted([] { return ::sem_wait(&signal_came); });
    source_.request_stop();
  });
  handle_stop_signals(on_stop_signal);
}

Interruption::~Interruption() {
  // A repeat of the signal that is being obeyed must not turn a clean end into a kill.
  handle_stop_signals(requested() ? SIG_IGN : SIG_DFL);
  ::sem_post(&signal_came);
}

}  // namespace weir::real
