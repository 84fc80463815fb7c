// A program that links the simulator gets these three functions in place of the C library's.

#include "sim/sweep/real_clock.h"

#include <dlfcn.h>
#include <sys/time.h>

#include <atomic>
#include <ctime>

namespace weir::sim {
namespace {

constexpr std::time_t kShift = ((401 * 24 + 7) * 60 + 13) * 60 + 17;

std::atomic<std::time_t> shift = 0;

}  // namespace

ShiftedRealClock::ShiftedRealClock() { shift = kShift; }
ShiftedRealClock::~ShiftedRealClock() { shift = 0; }

}  // namespace weir::sim

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's are reserved.
extern "C" int clock_gettime(clockid_t clock, timespec* now) noexcept {
  using Function = int (*)(clockid_t, timespec*);
  static const auto real = reinterpret_cast<Function>(dlsym(RTLD_NEXT, "clock_gettime"));
  const int status = real(clock, now);
  if (status == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
    now->tv_sec += weir::sim::shift;
  }
  return status;
}

extern "C" int gettimeofday(timeval* now, void* /*zone*/) noexcept {
  timespec exact{};
  const int status = clock_gettime(CLOCK_REALTIME, &exact);
  *now = {exact.tv_sec, exact.tv_nsec / 1000};
  return status;
}

extern "C" std::time_t time(std::time_t* copy) noexcept {
  timespec exact{};
  clock_gettime(CLOCK_REALTIME, &exact);
  if (copy != nullptr) *copy = exact.tv_sec;
  return exact.tv_sec;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
