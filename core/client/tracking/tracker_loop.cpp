// Why no message is skipped: a tracker stores a position only after the handlers of all earlier
// messages have ended, and their publishes, commands and results are acknowledged. A crash, an
// error or a lost claim before that sends some tracker back to the stored position, so a handler
// may run again; invocation.h tells why its effects still happen once. A position is stored under
// the claim's epoch, so the partition refuses a tracker that has been replaced. Where the settings
// let a tracker go on without the acknowledgements, its `Settler` stores the position once they
// have come.

#include "core/client/tracking/tracker_loop.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <utility>

namespace weir::tracking {
namespace {

constexpr Duration kPauseAfterTrouble = std::chrono::milliseconds(200);

}  // namespace

Result<void> TrackerLoop::run(const std::function<void(std::uint32_t)>& on_partitions) {
  Runtime& runtime = *tracker_context_.runtime;
  while (!failure_ && !runtime.stopping()) {
    if (finished_ && settler_->await()) break;
    if (settler_->broken()) rewind();
    std::optional<std::string> trouble;
    try {
      if (!regulate()) break;
      Result<TrackedBatch> fetched = fetch();
      if (fetched) {
        on_partitions(fetched->partitions);
        work(std::move(*fetched));
      } else if (!is_passing(fetched.error())) {
        failure_ = fetched.error();
      } else {
        trouble.emplace();
      }
    } catch (const Interrupted&) {
      trouble.emplace();
    } catch (const std::exception& thrown) {
      trouble = fmt::format("the batch will be tried again after: {}", thrown.what());
    }
    if (!trouble) continue;
    if (!trouble->empty()) tracker_context_.log(*trouble);
    rewind();
    runtime.rest(kPauseAfterTrouble);
  }
  settler_->await();
  if (failure_) tracker_context_.log(fmt::format("the tracker has stopped: {}", failure_->message));
  tracker_context_.bridge->call(&client::Consumers::close<client::Tracker>,
                                tracker_context_.tracker);
  tracker_context_.emit({.step = Step::stopped});
  return failure_ ? fail(*failure_) : Result<void>();
}

bool TrackerLoop::regulate() {
  if (!tracker_context_.settings().flow_regulator) return true;
  for (Duration pause; (pause = tracker_context_.settings().flow_regulator()) > Duration();) {
    tracker_context_.emit({.step = Step::paused});
    if (!tracker_context_.runtime->rest(pause)) return false;
  }
  return true;
}

void TrackerLoop::interrupt_fetch() {
  tracker_context_.bridge->tell(tracker_context_.tracker, &client::Tracker::interrupt);
}

Result<TrackedBatch> TrackerLoop::fetch() {
  const ConsumerSettings& settings = tracker_context_.settings();
  std::optional<Offset> from;
  if (settings.client_controlled_index) from = settings.next_index(reached_);
  return tracker_context_.call(&client::Tracker::fetch, settings.max_wait, from);
}

void TrackerLoop::trace(Step step, Offset index, std::uint64_t count) const {
  tracker_context_.emit({.step = step, .claim = claim_.epoch, .index = index, .count = count});
}

void TrackerLoop::rewind() {
  settler_ = std::make_shared<Settler>(tracker_context_);
  finished_ = false;
  failure_.reset();
  tracker_context_.bridge->tell(tracker_context_.tracker, &client::Tracker::rewind);
}

void TrackerLoop::work(TrackedBatch fetched) {
  const bool renewed = std::exchange(claim_, std::move(fetched.claim)).epoch != claim_.epoch;
  if (renewed) {
    trace(Step::claimed, Offset(), claim_.positions.size());
    // A new claim begins at the stored positions.
    settler_ = std::make_shared<Settler>(tracker_context_);
  }
  if (claim_.positions.empty()) return;
  trace(Step::fetched, fetched.next, fetched.messages.size());
  if (fetched.missed > 0) {
    trace(Step::missed, fetched.next, fetched.missed);
    tracker_context_.log(fmt::format("retention has removed {} messages before index {} unread",
                                     fetched.missed, fetched.next));
  }
  finished_ = fetched.finished;
  if (fetched.messages.empty()) {
    handle_all({}, fetched.next);
  } else {
    Batch batch{tracker_context_.settings().name, claim_, std::move(fetched.messages)};
    through(tracker_context_.settings().batch_interceptors, batch, [&] {
      trace(Step::intercepted, Offset(), batch.messages.size());
      handle_all(batch.messages, fetched.next);
    });
  }
  reached_ = fetched.next;
}

void TrackerLoop::handle_all(const std::vector<StoredMessage>& messages, Offset end) {
  const ConsumerSettings& settings = tracker_context_.settings();
  Handled handled = handle_batch(tracker_context_, claim_, messages);
  failure_ = std::move(handled.failure);
  std::optional<Offset> position = end;
  if (settings.store_position_manually) {
    position = handled.marked ? std::optional(std::min(*handled.marked + 1, end)) : std::nullopt;
  }
  if (position && handled.stopped_at) position = std::min(position, handled.stopped_at);
  if (settings.client_controlled_index || position <= std::ranges::min(claim_.positions))
    position.reset();
  settle_sends(tracker_context_, handled.sent, settings.await_send_and_forget);
  if (!handled.sent.empty() || !handled.results.empty() || !settler_->settled()) {
    settler_->add({claim_.epoch, position, std::move(handled.sent), std::move(handled.results)});
  } else if (position) {
    store(*position);
  }
}

void TrackerLoop::store(Offset position) {
  const Result<void> stored = tracker_context_.store(claim_.epoch, position);
  if (stored) return;
  if (stored.error().code == ErrorCode::superseded || is_passing(stored.error()))
    throw Interrupted{};
  failure_ = stored.error();
}

}  // namespace weir::tracking
