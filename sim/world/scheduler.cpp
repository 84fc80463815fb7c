#include "sim/world/scheduler.h"

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "sim/world/rng.h"

namespace weir::sim {
namespace {

constexpr auto kLater = [](const auto& a, const auto& b) {
  return a.time != b.time ? a.time > b.time : a.order > b.order;
};

/// Longer than any run, and short enough that sums of times cannot overflow.
constexpr Duration kNever = std::chrono::hours(24 * 365 * 100);

std::uint32_t slot_of(TimerId timer) { return static_cast<std::uint32_t>(timer.value); }

}  // namespace

TimerId Scheduler::after(Duration delay, Callback work, Lane* lane) {
  WEIR_ASSERT(work != nullptr);
  // No slot ever has generation zero, so cancelling this does nothing.
  if (lane != nullptr && lane->closed_) return TimerId(1);
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<std::uint32_t>(slots_.size()));
    slots_.emplace_back();
  }
  const std::uint32_t index = free_slots_.back();
  free_slots_.pop_back();
  Slot& slot = slots_[index];
  slot.work = std::move(work);
  slot.lane = lane;
  slot.local_deadline = {};
  const Entry entry{now_ + std::clamp(delay, Duration{}, kNever), ++scheduled_, index,
                    slot.generation};
  entry.time == now_ ? posted_.push_back(entry) : push(entry);
  return TimerId(std::uint64_t{slot.generation} << 32U | index);
}

TimerId Scheduler::after_local(Duration delay, Callback work, Lane& lane) {
  delay = std::clamp(delay, Duration{}, kNever);
  const TimerId timer = after(lane.clock_.true_span(delay), std::move(work), &lane);
  if (!lane.closed_) slots_[slot_of(timer)].local_deadline = lane.clock_.monotonic(now_) + delay;
  return timer;
}

void Scheduler::cancel(TimerId timer) {
  const std::uint32_t index = slot_of(timer);
  if (index < slots_.size() && slots_[index].generation == timer.value >> 32U) release(index);
}

void Scheduler::resume(Lane& lane) {
  lane.paused_ = false;
  // They keep their old times, and so their order among themselves and before anything newer.
  for (const Entry& entry : lane.held_) push(entry);
  lane.held_.clear();
}

void Scheduler::close(Lane& lane) {
  lane.closed_ = true;
  lane.held_.clear();
  // By index: a callback's destructor may schedule events in other lanes.
  for (std::uint32_t index = 0; index < slots_.size(); ++index) {
    if (slots_[index].lane == &lane) release(index);
  }
}

void Scheduler::clear() {
  while (!heap_.empty() || !posted_.empty()) {
    const Entry entry = pop();
    if (slots_[entry.slot].generation == entry.generation) release(entry.slot);
  }
}

bool Scheduler::step(Duration limit) {
  while (next_time() <= limit) {
    Entry entry = pop();
    const Slot& slot = slots_[entry.slot];
    if (slot.generation != entry.generation) continue;
    now_ = std::max(now_, entry.time);
    if (Lane* lane = slot.lane) {
      if (lane->paused_) {
        lane->held_.push_back(entry);
        ++lane->postponed_;
        continue;
      }
      const Duration early = slot.local_deadline - lane->clock_.monotonic(now_);
      if (early > Duration{}) {
        entry.time = now_ + lane->clock_.true_span(early);
        push(entry);
        continue;
      }
    }
    ++events_;
    hash_ = mix(hash_ + entry.order, static_cast<std::uint64_t>(now_.count()));
    release(entry.slot)();
    return true;
  }
  now_ = std::max(now_, limit);
  return false;
}

void Scheduler::push(Entry entry) {
  heap_.push_back(entry);
  std::push_heap(heap_.begin(), heap_.end(), kLater);
}

Duration Scheduler::next_time() const {
  const Duration timed = heap_.empty() ? Duration::max() : heap_.front().time;
  return posted_.empty() ? timed : std::min(timed, posted_.front().time);
}

Scheduler::Entry Scheduler::pop() {
  if (!posted_.empty() && (heap_.empty() || kLater(heap_.front(), posted_.front()))) {
    const Entry entry = posted_.front();
    posted_.pop_front();
    return entry;
  }
  std::pop_heap(heap_.begin(), heap_.end(), kLater);
  const Entry entry = heap_.back();
  heap_.pop_back();
  return entry;
}

Callback Scheduler::release(std::uint32_t index) {
  Slot& slot = slots_[index];
  slot.lane = nullptr;
  ++slot.generation;
  free_slots_.push_back(index);
  return std::exchange(slot.work, nullptr);
}

}  // namespace weir::sim
