// Why no message is skipped: a tracker stores a position only after the handlers of all earlier
// messages have ended and, by default, after their publishes and commands are acknowledged. A
// crash, an error or a lost claim before that sends some tracker back to the stored position, so a
// handler may run again; invocation.h tells why its effects still happen once. A position is stored
// under the claim's epoch, so the partition refuses a tracker that has been replaced. The settings
// `await_send_and_forget` and `await_async_results` can waive the wait, and with it the guarantee
// for what is not awaited.

#include "core/client/tracking/tracker_loop.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <utility>

namespace weir::tracking {
namespace {

constexpr Duration kPauseAfterTrouble = std::chrono::milliseconds(200);
constexpr std::size_t kMaxUnawaitedResults = 1024;

bool matches(const Binding& binding, const StoredMessage& stored) {
  const std::string& type = binding.handler.payload_type;
  return (type.empty() || header_of(stored.message, kTypeHeader) == type) &&
         std::ranges::any_of(binding.spans, [&stored](Span span) {
           return stored.offset >= span.from && stored.offset < span.to;
         });
}

/// Reports a handler's final failure to the trace, the error log and the requester.
void report_failure(const TrackerContext& tracker_context, Invocation& invocation,
                    const std::string& reason) {
  // Neither the result nor the position may overtake commands that the handler began before it
  // threw.
  invocation.outwait_commands();
  tracker_context.emit(invocation.event(Step::failed));
  if (tracker_context.settings().error_handler.then != ErrorHandler::Then::go_on) {
    tracker_context.log(fmt::format("{} failed at index {}: {}", invocation.handler(),
                                    invocation.message().offset, reason));
  }
  invocation.report(reason);
  invocation.answer(
      fail(ErrorCode::handler_failed, fmt::format("{} failed: {}", invocation.handler(), reason)));
}

void conclude(const TrackerContext& tracker_context, Invocation& invocation,
              const Result<std::string>& reply) {
  tracker_context.emit(invocation.event(reply ? Step::handled : Step::rejected));
  invocation.answer(reply);
}

void conclude_later(const TrackerContext& tracker_context, Invocation& invocation,
                    const std::function<Result<std::string>()>& later) {
  std::string reason;
  try {
    return conclude(tracker_context, invocation, later());
  } catch (const std::exception& thrown) {
    reason = thrown.what();
  }
  report_failure(tracker_context, invocation, reason);
}

}  // namespace

Result<void> TrackerLoop::run() {
  Runtime& runtime = *tracker_context_.runtime;
  while (!finished_ && !failure_ && !runtime.stopping()) {
    std::optional<std::string> trouble;
    try {
      if (!regulate()) break;
      Result<TrackedBatch> fetched = fetch();
      if (fetched) {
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
  for (const auto& keeper : keepers_) keeper->wait();
  for (Sent& sent : sent_) sent.outcome.get();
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
  sent_.clear();
  promised_.clear();
  finished_ = false;
  failure_.reset();
  tracker_context_.bridge->tell(tracker_context_.tracker, &client::Tracker::rewind);
}

void TrackerLoop::work(TrackedBatch fetched) {
  const bool renewed = std::exchange(claim_, std::move(fetched.claim)).epoch != claim_.epoch;
  if (renewed) trace(Step::claimed, Offset(), claim_.positions.size());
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
  std::optional<Offset> position;
  if (!settings.store_position_manually) position = end;
  for (const StoredMessage& message : messages) {
    position_wanted_ = false;
    if (!handle(message)) {
      if (position) position = std::min(*position, message.offset);
      break;
    }
    if (position_wanted_ && settings.store_position_manually)
      position = std::min(message.offset + 1, end);
  }
  for (; !promised_.empty(); promised_.pop_front()) {
    const Promised& each = promised_.front();
    Invocation invocation(tracker_context_, claim_, each.message, *each.binding, each.segment,
                          sent_);
    conclude_later(tracker_context_, invocation, each.later);
  }
  settle_sends(settings.await_send_and_forget);
  if (position && !settings.client_controlled_index) store(*position);
}

bool TrackerLoop::handle(const StoredMessage& message) {
  bool matched = false;
  for (const Binding& binding : tracker_context_.consumer->bindings) {
    const std::optional<std::uint32_t> segment =
        matches(binding, message) ? segment_for(message, binding) : std::nullopt;
    if (!segment) continue;
    matched = true;
    try {
      if (!invoke(message, binding, *segment)) return false;
    } catch (const Overtaken&) {
      // With `ignore_segment` every tracker gets every message, so being overtaken is routine, and
      // a new fetch would only meet the same message again.
      if (!tracker_context_.settings().ignore_segment) throw;
    }
  }
  if (!matched) trace(Step::unmatched, message.offset);
  return true;
}

std::optional<std::uint32_t> TrackerLoop::segment_for(const StoredMessage& message,
                                                      const Binding& binding) const {
  std::uint32_t segment = segment_of(message);
  if (!tracker_context_.settings().ignore_segment || !binding.handler.routing_key) return segment;
  try {
    segment = segment_of(binding.handler.routing_key(message));
  } catch (const detail::Undecodable&) {  // NOLINT(bugprone-empty-catch)
    // The handler's call fails likewise, on the tracker that has the message's own segment.
  }
  const bool due =
      claim_.holds(segment) && (tracker_context_.settings().client_controlled_index ||
                                message.offset >= claim_.positions[segment - claim_.first]);
  return due ? std::optional(segment) : std::nullopt;
}

bool TrackerLoop::invoke(const StoredMessage& message, const Binding& binding,
                         std::uint32_t segment) {
  const ErrorHandler& policy = tracker_context_.settings().error_handler;
  Invocation invocation(tracker_context_, claim_, message, binding, segment, sent_);
  for (std::uint64_t tries = 1;; ++tries) {
    std::string reason;
    bool hopeless = false;
    try {
      invocation.restart();
      tracker_context_.emit(invocation.event(Step::invoked, tries));
      std::optional<detail::Returned> returned;
      const Result<void> verdict =
          through(tracker_context_.settings().handler_interceptors, invocation, [&] {
            returned = binding.handler.invoke(invocation);
            return returned->reply.map([](const std::string&) {});
          });
      invocation.await_commands();
      position_wanted_ = position_wanted_ || invocation.position_wanted();
      if (!verdict) {
        conclude(tracker_context_, invocation, fail(verdict.error()));
      } else if (returned && returned->later) {
        keep_promise({message, &binding, segment, std::move(returned->later)});
      } else if (returned) {
        conclude(tracker_context_, invocation, returned->reply);
      }
      return true;
    } catch (const std::exception& thrown) {
      reason = thrown.what();
      hopeless = dynamic_cast<const detail::Undecodable*>(&thrown) != nullptr;
    }
    if (!hopeless && (!policy.retries || tries <= *policy.retries)) {
      tracker_context_.log(fmt::format("{} will be tried again at index {} after: {}", binding.name,
                                       message.offset, reason));
      if (tracker_context_.runtime->rest(policy.pause)) continue;
      return false;
    }
    report_failure(tracker_context_, invocation, reason);
    if (policy.then != ErrorHandler::Then::stop) return true;
    failure_ = Error{ErrorCode::handler_failed, fmt::format("{} failed at index {}: {}",
                                                            binding.name, message.offset, reason)};
    return false;
  }
}

void TrackerLoop::keep_promise(Promised promised) {
  if (tracker_context_.settings().await_async_results)
    return promised_.push_back(std::move(promised));
  keepers_.remove_if([](const auto& keeper) { return keeper->is_open(); });
  if (keepers_.size() >= kMaxUnawaitedResults) keepers_.front()->wait();
  // The position may pass the message meanwhile, and a deduplicated result would then be dropped.
  keepers_.push_back(tracker_context_.runtime->start(
      [tracker_context = tracker_context_, claim = claim_, promised = std::move(promised)] {
        std::deque<Sent> sent;
        Invocation invocation(tracker_context, claim, promised.message, *promised.binding,
                              promised.segment, sent);
        invocation.forgo_deduplication();
        try {
          conclude_later(tracker_context, invocation, promised.later);
        } catch (const Interrupted&) {
          return;
        } catch (const std::exception& thrown) {
          tracker_context.log(fmt::format("a result could not be sent: {}", thrown.what()));
        }
        for (Sent& each : sent) {
          if (!failure_in(each.outcome.get())) tracker_context.emit(std::move(each.subject));
        }
      }));
}

void TrackerLoop::settle_sends(bool wait) {
  for (; !sent_.empty() && (wait || sent_.front().outcome.ready()); sent_.pop_front()) {
    const Result<Acknowledgement> outcome = sent_.front().outcome.get();
    TrackingEvent subject = std::move(sent_.front().subject);
    const std::optional<Error> failure = failure_in(outcome);
    const auto replayed = [](const Copy& copy) { return std::get<Stored>(copy.outcome).replayed; };
    if (!failure || failure->code == ErrorCode::expired) {
      if (failure || std::ranges::any_of(outcome->copies, replayed))
        subject.step = Step::deduplicated;
      tracker_context_.emit(std::move(subject));
    } else if (wait && is_passing(*failure)) {
      throw Interrupted{};
    } else {
      report_refusal(subject, *failure);
    }
  }
}

void TrackerLoop::report_refusal(const TrackingEvent& subject, const Error& why) {
  const std::string reason =
      fmt::format("its message of type '{}' was refused: {}", subject.type, why.message);
  tracker_context_.log(
      fmt::format("{} failed at index {}: {}", subject.handler, subject.index, reason));
  if (subject.type == HandlerFailure::type.name ||
      tracker_context_.settings().stream == stream_of(Log::error))
    return;
  const Message failure = message_of(HandlerFailure{tracker_context_.settings().name,
                                                    subject.handler,
                                                    tracker_context_.settings().stream,
                                                    tracker_context_.partition,
                                                    subject.index,
                                                    {},
                                                    reason});
  tracker_context_.runtime->outgoing().call<Acknowledgement>(
      [failure](client::Session& s, auto done) { s.publish(failure, done); });
}

void TrackerLoop::store(Offset position) {
  if (position <= std::ranges::min(claim_.positions)) return;
  const Result<void> stored =
      tracker_context_.call(&client::Tracker::store, claim_.epoch, position);
  const bool refused = !stored && stored.error().code == ErrorCode::superseded;
  if (stored || refused) {
    trace(refused ? Step::refused : Step::stored, position);
  }
  if (stored) return;
  if (refused || is_passing(stored.error())) throw Interrupted{};
  failure_ = stored.error();
}

}  // namespace weir::tracking
