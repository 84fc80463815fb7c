#include "sim/world/idleness.h"

#include <algorithm>

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLookInterval = 250ms;
/// A world is idle this long after its last appointment, and this long after its last write.
constexpr Duration kIdleAfterAppointment = 3s;
constexpr Duration kIdleAfterWrite = 1s;
/// Long enough to learn the rhythm of a heartbeat that comes twice a second.
constexpr Duration kNotice = 1200ms;
/// A leap ends this long before what it leads to, so that the late timers have fired by then.
constexpr Duration kRunUp = 3s;
constexpr Duration kShortestLeap = 30s;
/// The end of a wait is a deadline, which is not to be reached just because retries were put off.
constexpr Duration kShortestLeapToALimit = 5min;
/// A deadline that a periodic timer watches is unknown here. It is passed by at most this factor.
constexpr int kGrowth = 16;

}  // namespace

std::optional<Duration> Idleness::destination(Duration limit) const {
  const Duration now = scheduler_.now();
  const Duration busy_until =
      std::max(scheduler_.last_appointment(), awake_until_ - kIdleAfterAppointment);
  const Duration idle = now - busy_until;
  if (!on_leap || suspended || idle < kIdleAfterAppointment ||
      now - scheduler_.last_write() < kIdleAfterWrite)
    return {};
  const Duration appointment = scheduler_.next_appointment();
  const bool under_way = landed_ > busy_until;
  if (limit < appointment && limit - now < kShortestLeapToALimit && !under_way) return {};
  const Duration end = std::min(std::min(appointment, limit) - kRunUp, now + kGrowth * idle);
  return end - now < kShortestLeap ? std::nullopt : std::optional(end);
}

void Idleness::look(Duration limit) {
  const bool announced = scheduler_.announced_leap().has_value();
  const std::optional<Duration> end = destination(limit);
  if (end && !announced) {
    next_look_ = scheduler_.now() + kNotice;
    return scheduler_.announce_leap(next_look_);
  }
  scheduler_.announce_leap(std::nullopt);
  if (end) {
    const Duration span = *end - scheduler_.now();
    scheduler_.leap(*end);
    landed_ = end;
    if (on_leap) on_leap(span);
  }
  next_look_ = scheduler_.now() + (end ? Scheduler::kCatchUp - kNotice / 2 : kLookInterval);
  // With nothing to skip, time passes at no cost.
  next_look_ = std::max(next_look_, std::min(scheduler_.next_event(), limit));
}

}  // namespace weir::sim
