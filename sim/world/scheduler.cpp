#include "sim/world/scheduler.h"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "core/base/assert.h"
#include "sim/world/rng.h"

namespace weir::sim {
namespace {

constexpr auto kLater = [](const auto& a, const auto& b) {
  return a.time != b.time ? a.time > b.time : a.id.value > b.id.value;
};

/// Longer than any run, and short enough that sums of times cannot overflow.
constexpr Duration kNever = std::chrono::hours(24 * 365 * 100);

constexpr Duration kSoon = std::chrono::milliseconds(30);
constexpr std::size_t kMostSoon = 128;

constexpr unsigned kSlotBits = 24;
constexpr std::uint32_t kMaxSlots = 1U << kSlotBits;

std::uint32_t slot_of(TimerId timer) { return timer.value % kMaxSlots; }
std::uint64_t order_of(TimerId timer) { return timer.value >> kSlotBits; }

}  // namespace

TimerId Scheduler::after(Duration delay, Callback&& work, Lane* lane, Purpose purpose) {
  WEIR_ASSERT(work != nullptr);
  // No event has the order zero, so cancelling this does nothing.
  if (lane != nullptr && lane->closed_) return TimerId(1);
  if (free_slots_.empty()) {
    WEIR_ASSERT(slots_.size() < kMaxSlots);
    free_slots_.push_back(static_cast<std::uint32_t>(slots_.size()));
    slots_.emplace_back();
  }
  const std::uint32_t index = free_slots_.back();
  free_slots_.pop_back();
  Slot& slot = slots_[index];
  slot.work.swap(work);
  slot.lane = lane;
  slot.local_deadline = {};
  slot.purpose =
      purpose == Purpose::watch && delay > kLongestWatch ? Purpose::appointment : purpose;
  slot.id = TimerId(++scheduled_ << kSlotBits | index);
  push({now_ + std::clamp(delay, Duration{}, kNever), slot.id});
  return slot.id;
}

TimerId Scheduler::after_local(Duration delay, Callback&& work, Lane& lane, Purpose purpose) {
  delay = std::clamp(delay, Duration{}, kNever);
  const TimerId timer = after(lane.clock_.true_span(delay), std::move(work), &lane, purpose);
  if (!lane.closed_) slots_[slot_of(timer)].local_deadline = lane.clock_.monotonic(now_) + delay;
  return timer;
}

void Scheduler::cancel(TimerId timer) {
  const std::uint32_t index = slot_of(timer);
  if (timer != TimerId() && index < slots_.size() && slots_[index].id == timer) release(index);
}

void Scheduler::resume(Lane& lane) {
  lane.paused_ = false;
  // The held events keep their old times, and so stay in order, ahead of anything newer.
  for (const Entry& entry : lane.held_) push(entry);
  lane.held_.clear();
}

void Scheduler::close(Lane& lane) {
  lane.closed_ = true;
  lane.backlog_.clear();
  lane.held_.clear();
  // By index: a callback's destructor may schedule events in other lanes.
  for (std::uint32_t index = 0; index < slots_.size(); ++index) {
    if (slots_[index].lane == &lane) release(index);
  }
}

void Scheduler::clear() {
  while (const std::optional<Entry> entry = pop(Duration::max())) cancel(entry->id);
}

bool Scheduler::step(Duration limit) {
  while (const std::optional<Entry> due = pop(limit)) {
    Entry entry = *due;
    const Slot& slot = slots_[slot_of(entry.id)];
    if (slot.id != entry.id) continue;
    now_ = std::max(now_, entry.time);
    Lane* const lane = slot.lane;
    if (lane != nullptr) {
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
      const std::optional<Entry> next = take_turn(*lane, entry);
      if (!next) continue;
      entry = *next;
      lane->processor_.begin_turn(now_);
    }
    ++events_;
    hash_ = mix(hash_ + order_of(entry.id), static_cast<std::uint64_t>(now_.count()));
    if (slots_[slot_of(entry.id)].purpose == Purpose::appointment) last_appointment_ = now_;
    running_ = lane;
    release(slot_of(entry.id))();
    running_ = nullptr;
    if (lane != nullptr) {
      lane->processor_.end_turn();
      schedule_backlog(*lane);
    }
    return true;
  }
  now_ = std::max(now_, limit);
  return false;
}

Duration Scheduler::next_event() const {
  return std::min(soon_.empty() ? Duration::max() : soon_.back().time,
                  heap_.empty() ? Duration::max() : heap_.front().time);
}

Duration Scheduler::next_appointment() const {
  Duration earliest = Duration::max();
  for (const std::vector<Entry>* entries : {&soon_, &heap_}) {
    for (const Entry& entry : *entries) {
      const Slot& slot = slots_[slot_of(entry.id)];
      if (slot.id == entry.id && slot.purpose == Purpose::appointment)
        earliest = std::min(earliest, entry.time);
    }
  }
  return earliest;
}

void Scheduler::Lane::expect_on_loop(const char* call) const {
  if (!runs_users_code || !in_task) return;
  throw std::logic_error(
      std::string(call) +
      " was called from a task, and belongs on the event loop; use Tasks::post or weir::await");
}

void Scheduler::leap(Duration end) {
  WEIR_ASSERT(now_ <= end && end <= next_appointment());
  heap_.insert(heap_.end(), soon_.begin(), soon_.end());
  soon_.clear();
  std::erase_if(heap_,
                [this](const Entry& entry) { return slots_[slot_of(entry.id)].id != entry.id; });
  for (Entry& entry : heap_) {
    if (entry.time >= end) continue;
    const Duration left = std::max(entry.time - now_, Duration{});
    const Duration hastened = kGrace + left / kHaste;
    const bool watch = slots_[slot_of(entry.id)].purpose == Purpose::watch;
    entry.time = end + (watch ? hastened : std::min(left, hastened));
  }
  std::make_heap(heap_.begin(), heap_.end(), kLater);
  now_ = end;
}

std::optional<Scheduler::Entry> Scheduler::take_turn(Lane& lane, Entry due) {
  if (due.id == lane.backlog_timer_) {
    cancel(std::exchange(lane.backlog_timer_, TimerId()));
    while (!lane.backlog_.empty()) {
      const Entry first = lane.backlog_.front();
      lane.backlog_.pop_front();
      if (slots_[slot_of(first.id)].id == first.id) return first;
    }
    return std::nullopt;
  }
  if (lane.backlog_.empty() && now_ >= lane.processor_.busy_until()) return due;
  lane.backlog_.push_back(due);
  schedule_backlog(lane);
  return std::nullopt;
}

void Scheduler::schedule_backlog(Lane& lane) {
  if (lane.backlog_.empty() || lane.backlog_timer_ != TimerId()) return;
  lane.backlog_timer_ = after(lane.processor_.busy_until() - now_, [] {}, &lane);
}

void Scheduler::push(Entry entry) {
  if (entry.time - now_ > kSoon || soon_.size() == kMostSoon) {
    heap_.push_back(entry);
    return std::push_heap(heap_.begin(), heap_.end(), kLater);
  }
  std::size_t place = soon_.size();
  soon_.emplace_back();
  for (; place > 0 && kLater(entry, soon_[place - 1]); --place) soon_[place] = soon_[place - 1];
  soon_[place] = entry;
}

std::optional<Scheduler::Entry> Scheduler::pop(Duration limit) {
  if (!soon_.empty() && (heap_.empty() || kLater(heap_.front(), soon_.back()))) {
    const Entry entry = soon_.back();
    if (entry.time > limit) return std::nullopt;
    soon_.pop_back();
    return entry;
  }
  if (heap_.empty() || heap_.front().time > limit) return std::nullopt;
  std::pop_heap(heap_.begin(), heap_.end(), kLater);
  const Entry entry = heap_.back();
  heap_.pop_back();
  return entry;
}

Callback Scheduler::release(std::uint32_t index) {
  Slot& slot = slots_[index];
  slot.lane = nullptr;
  slot.id = TimerId();
  free_slots_.push_back(index);
  Callback work;
  work.swap(slot.work);
  return work;
}

}  // namespace weir::sim
