#include "core/client/tracking/settler.h"

#include <algorithm>
#include <utility>

namespace weir::tracking {
namespace {

constexpr std::size_t kMaxUnsettled = 2048;

}  // namespace

void Settler::add(Batch batch) {
  std::unique_lock lock(mutex_);
  append(std::move(batch));
  if (open_ > kMaxUnsettled) {
    // Many may have ended behind one that is slow.
    std::deque<Batch> waiting = std::exchange(batches_, {});
    open_ = 0;
    lock.unlock();
    for (Batch& each : waiting) {
      settle_sends(tracker_, each.sent, /*wait=*/false);
      drop_stored(each.results);
    }
    lock.lock();
    for (Batch& each : waiting) append(std::move(each));
  }
  const bool crowded = open_ > kMaxUnsettled;
  const bool idle = !std::exchange(draining_, true);
  lock.unlock();
  if (idle) drained_ = tracker_.runtime->start([self = shared_from_this()] { self->drain(); });
  if (crowded) await();
}

void Settler::append(Batch batch) {
  if (batch.sent.empty() && batch.results.empty() && !batches_.empty()) {
    batches_.back().position = std::max(batches_.back().position, batch.position);
    return;
  }
  open_ += 1 + batch.results.size();
  batches_.push_back(std::move(batch));
}

bool Settler::await() {
  if (drained_) drained_->wait();
  return !broken_;
}

bool Settler::settled() const {
  const std::lock_guard lock(mutex_);
  return !draining_ && !broken_;
}

std::optional<Settler::Batch> Settler::take_next() {
  const std::lock_guard lock(mutex_);
  draining_ = !batches_.empty();
  if (!draining_) return std::nullopt;
  Batch next = std::move(batches_.front());
  batches_.pop_front();
  open_ -= 1 + next.results.size();
  return next;
}

void Settler::drain() {
  while (std::optional<Batch> batch = take_next()) {
    if (broken_ || settle(*batch)) continue;
    broken_ = true;
    tracker_.bridge->tell(tracker_.tracker, &client::Tracker::demand_rewind);
  }
}

bool Settler::settle(Batch& batch) {
  try {
    settle_sends(tracker_, batch.sent, /*wait=*/true);
  } catch (const Interrupted&) {
    return false;
  }
  if (!std::ranges::all_of(batch.results, &Async<bool>::get)) return false;
  if (!batch.position) return true;
  // A claim that has ended refuses all later positions too, and its successor goes back by itself.
  const Result<void> stored = tracker_.store(batch.claim, *batch.position);
  return stored || stored.error().code == ErrorCode::superseded;
}

}  // namespace weir::tracking
