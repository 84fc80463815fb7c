#include "core/client/tracking/handling.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <iterator>
#include <map>
#include <utility>

namespace weir::tracking {
namespace {

/// Each takes a thread.
constexpr std::size_t kMaxResultsUnderWay = 1024;

bool matches(const Binding& binding, const StoredMessage& stored) {
  const std::string& type = binding.handler.payload_type;
  return (type.empty() || header_of(stored.message, kTypeHeader) == type) &&
         std::ranges::any_of(binding.spans, [&stored](Span span) {
           return stored.offset >= span.from && stored.offset < span.to;
         });
}

/// Reports a handler's final failure to the trace, the error log and the requester.
void report_failure(const TrackerContext& tracker, Invocation& invocation,
                    const std::string& reason) {
  // Neither the result nor the position may overtake commands that the handler began before it
  // threw.
  invocation.outwait_commands();
  tracker.emit(invocation.event(Step::failed));
  if (tracker.settings().error_handler.then != ErrorHandler::Then::go_on) {
    tracker.log(fmt::format("{} failed at index {}: {}", invocation.handler(),
                            invocation.message().offset, reason));
  }
  invocation.report(reason);
  invocation.answer(
      fail(ErrorCode::handler_failed, fmt::format("{} failed: {}", invocation.handler(), reason)));
}

void conclude(const TrackerContext& tracker, Invocation& invocation,
              const Result<std::string>& reply) {
  tracker.emit(invocation.event(reply ? Step::handled : Step::rejected));
  invocation.answer(reply);
}

void send_result(const TrackerContext& tracker, const Claim& claim, const Promised& promised,
                 std::deque<Sent>& sent) {
  Invocation invocation(tracker, claim, promised.message, *promised.binding, promised.segment,
                        sent);
  invocation.resume_after(promised.effects);
  std::string reason;
  try {
    return conclude(tracker, invocation, promised.later());
  } catch (const std::exception& thrown) {
    reason = thrown.what();
  }
  report_failure(tracker, invocation, reason);
}

void report_refusal(const TrackerContext& tracker, const TrackingEvent& subject, const Error& why) {
  const std::string reason =
      fmt::format("its message of type '{}' was refused: {}", subject.type, why.message);
  tracker.log(fmt::format("{} failed at index {}: {}", subject.handler, subject.index, reason));
  if (subject.type == HandlerFailure::type.name ||
      tracker.settings().stream == stream_of(Log::error))
    return;
  const Message failure = message_of(HandlerFailure{tracker.settings().name,
                                                    subject.handler,
                                                    tracker.settings().stream,
                                                    tracker.partition,
                                                    subject.index,
                                                    {},
                                                    reason,
                                                    {},
                                                    /*effects=*/1});
  tracker.runtime->outgoing().call<Acknowledgement>(
      [failure](client::Session& s, auto done) { s.publish(failure, done); });
}

/// The message as it first came, if `retry` asks a handler to try it again.
std::optional<StoredMessage> retried_in(const StoredMessage& retry) {
  if (header_of(retry.message, kTypeHeader) != wire::kRetryType) return std::nullopt;
  StoredMessage first = retry;
  set_header(first.message, kTypeHeader,
             std::string(header_of(retry.message, wire::kRetryTypeHeader).value_or("")));
  return first;
}

/// Handles messages one after another, on one task.
class Lane {
 public:
  Lane(const TrackerContext& tracker, const Claim& claim) : tracker_(tracker), claim_(claim) {}

  /// False if the tracker is to stop before this message.
  bool handle(const StoredMessage& stored);

  Handled handled;

 private:
  /// The key segment whose position covers this handler's call, or nothing if the call is another
  /// tracker's to make.
  [[nodiscard]] std::optional<std::uint32_t> segment_for(const StoredMessage& message,
                                                         const Binding& binding) const;
  bool invoke(const StoredMessage& message, const Binding& binding, std::uint32_t segment);
  void keep_promise(Promised promised);

  const TrackerContext& tracker_;
  const Claim& claim_;
};

bool Lane::handle(const StoredMessage& stored) {
  const std::optional<StoredMessage> retried = retried_in(stored);
  const StoredMessage& message = retried ? *retried : stored;
  bool matched = false;
  for (const Binding& binding : tracker_.consumer->bindings) {
    if (retried &&
        (header_of(stored.message, wire::kRetryConsumerHeader) != tracker_.settings().name ||
         header_of(stored.message, wire::kRetryHandlerHeader) != binding.name)) {
      continue;
    }
    const std::optional<std::uint32_t> segment =
        matches(binding, message) ? segment_for(message, binding) : std::nullopt;
    if (!segment) continue;
    matched = true;
    try {
      if (invoke(message, binding, *segment)) continue;
    } catch (const Overtaken&) {
      // With `ignore_segment` every tracker gets every message, so being overtaken is routine, and
      // a new fetch would only meet the same message again.
      if (tracker_.settings().ignore_segment) continue;
      throw;
    } catch (const Stopping&) {
      tracker_.log(fmt::format("{} was asleep at index {}, and will get that message again",
                               binding.name, message.offset));
    }
    handled.stopped_at = message.offset;
    return false;
  }
  if (!matched)
    tracker_.emit({.step = Step::unmatched, .claim = claim_.epoch, .index = message.offset});
  return true;
}

std::optional<std::uint32_t> Lane::segment_for(const StoredMessage& message,
                                               const Binding& binding) const {
  std::uint32_t segment = segment_of(message);
  if (!tracker_.settings().ignore_segment || !binding.handler.routing_key) return segment;
  try {
    segment = segment_of(binding.handler.routing_key(message));
  } catch (const detail::Undecodable&) {  // NOLINT(bugprone-empty-catch)
    // The handler's call fails likewise, on the tracker that has the message's own segment.
  }
  const bool due =
      claim_.holds(segment) && (tracker_.settings().client_controlled_index ||
                                message.offset >= claim_.positions[segment - claim_.first]);
  return due ? std::optional(segment) : std::nullopt;
}

bool Lane::invoke(const StoredMessage& message, const Binding& binding, std::uint32_t segment) {
  const ErrorHandler& policy = tracker_.settings().error_handler;
  Invocation invocation(tracker_, claim_, message, binding, segment, handled.sent);
  for (std::uint64_t tries = 1;; ++tries) {
    std::string reason;
    bool hopeless = false;
    try {
      invocation.restart();
      tracker_.emit(invocation.event(Step::invoked, tries));
      std::optional<detail::Returned> returned;
      const Result<void> verdict =
          through(tracker_.settings().handler_interceptors, invocation, [&] {
            returned = binding.handler.invoke(invocation);
            return returned->reply.map([](const std::string&) {});
          });
      invocation.await_commands();
      if (invocation.position_wanted()) handled.marked = message.offset;
      if (!verdict) {
        conclude(tracker_, invocation, fail(verdict.error()));
      } else if (returned && returned->later) {
        keep_promise(
            {message, &binding, segment, std::move(returned->later), invocation.effects()});
      } else if (returned) {
        conclude(tracker_, invocation, returned->reply);
      }
      return true;
    } catch (const std::exception& thrown) {
      reason = thrown.what();
      hopeless = dynamic_cast<const detail::Undecodable*>(&thrown) != nullptr;
    }
    if (!hopeless && (!policy.retries || tries <= *policy.retries)) {
      tracker_.log(fmt::format("{} will be tried again at index {} after: {}", binding.name,
                               message.offset, reason));
      if (tracker_.runtime->rest(policy.pause)) continue;
      return false;
    }
    report_failure(tracker_, invocation, reason);
    if (policy.then != ErrorHandler::Then::stop) return true;
    handled.failure =
        Error{ErrorCode::handler_failed,
              fmt::format("{} failed at index {}: {}", binding.name, message.offset, reason)};
    return false;
  }
}

void Lane::keep_promise(Promised promised) {
  if (tracker_.settings().await_async_results)
    return handled.promised.push_back(std::move(promised));
  if (handled.results.size() >= kMaxResultsUnderWay) drop_stored(handled.results);
  if (handled.results.size() >= kMaxResultsUnderWay)
    handled.results[handled.results.size() - kMaxResultsUnderWay].get();
  handled.results.push_back(
      tracker_.runtime->async([tracker = tracker_, claim = claim_, promised = std::move(promised)] {
        std::deque<Sent> sent;
        try {
          send_result(tracker, claim, promised, sent);
          settle_sends(tracker, sent, /*wait=*/true);
        } catch (const Interrupted&) {
          return false;
        } catch (const std::exception& thrown) {
          tracker.log(fmt::format("a result could not be sent: {}", thrown.what()));
        }
        return true;
      }));
}

using Messages = std::vector<const StoredMessage*>;

/// In the order of their first messages. A message without a key is alone.
std::vector<Messages> by_key(const std::vector<StoredMessage>& messages) {
  std::vector<Messages> groups;
  std::map<std::string_view, std::size_t> places;
  for (const StoredMessage& each : messages) {
    const std::size_t place =
        each.message.key ? places.try_emplace(*each.message.key, groups.size()).first->second
                         : groups.size();
    if (place == groups.size()) groups.emplace_back();
    groups[place].push_back(&each);
  }
  return groups;
}

Handled handle_keys_at_once(const TrackerContext& tracker, const Claim& claim,
                            const std::vector<Messages>& groups) {
  struct Crowd {
    std::deque<Lane> lanes;
    std::vector<std::exception_ptr> thrown;
    std::atomic<std::size_t> next_group = 0;
    std::atomic<std::size_t> running = 0;
    std::atomic<bool> halted = false;
  };
  const std::size_t count =
      std::min<std::size_t>(tracker.settings().concurrent_keys, groups.size());
  const auto crowd = std::make_shared<Crowd>();
  crowd->thrown.resize(count);
  crowd->running = count;
  const std::shared_ptr<detail::Gate> ended = tracker.runtime->gate();
  const auto work = [&groups, crowd](Lane& lane) {
    for (std::size_t next = 0; !crowd->halted && (next = crowd->next_group++) < groups.size();) {
      const auto handle = [&lane](const StoredMessage* each) { return lane.handle(*each); };
      if (!std::ranges::all_of(groups[next], handle)) crowd->halted = true;
    }
  };
  std::vector<Callback> bodies;
  for (std::size_t place = 0; place < count; ++place) {
    crowd->lanes.emplace_back(tracker, claim);
    bodies.emplace_back([work, crowd, ended, place] {
      try {
        work(crowd->lanes[place]);
      } catch (const Interrupted&) {
        crowd->thrown[place] = std::current_exception();
      } catch (const std::exception&) {
        crowd->thrown[place] = std::current_exception();
      }
      if (crowd->thrown[place]) crowd->halted = true;
      if (--crowd->running == 0) ended->open();
    });
  }
  tracker.runtime->environment().tasks.start_together(std::move(bodies));
  ended->wait();
  Handled all;
  if (crowd->next_group < groups.size()) all.stopped_at = groups[crowd->next_group].front()->offset;
  for (std::size_t place = 0; place < count; ++place) {
    if (crowd->thrown[place]) std::rethrow_exception(crowd->thrown[place]);
    all.merge(std::move(crowd->lanes[place].handled));
  }
  return all;
}

}  // namespace

void Handled::merge(Handled other) {
  std::ranges::move(other.sent, std::back_inserter(sent));
  std::ranges::move(other.promised, std::back_inserter(promised));
  std::ranges::move(other.results, std::back_inserter(results));
  if (other.stopped_at)
    stopped_at = std::min(stopped_at.value_or(*other.stopped_at), *other.stopped_at);
  if (!failure) failure = std::move(other.failure);
  marked = std::max(marked, other.marked);
}

Handled handle_batch(const TrackerContext& tracker, const Claim& claim,
                     const std::vector<StoredMessage>& messages) {
  Handled handled;
  const std::vector<Messages> groups =
      tracker.settings().concurrent_keys > 1 ? by_key(messages) : std::vector<Messages>();
  if (groups.size() > 1) {
    handled = handle_keys_at_once(tracker, claim, groups);
  } else {
    Lane lane(tracker, claim);
    for (const StoredMessage& message : messages) {
      if (!lane.handle(message)) break;
    }
    handled = std::move(lane.handled);
  }
  for (; !handled.promised.empty(); handled.promised.pop_front())
    send_result(tracker, claim, handled.promised.front(), handled.sent);
  return handled;
}

void drop_stored(std::deque<Async<bool>>& results) {
  std::erase_if(results, [](const Async<bool>& each) { return each.ready() && each.get(); });
}

void settle_sends(const TrackerContext& tracker, std::deque<Sent>& sent, bool wait) {
  for (; !sent.empty() && (wait || sent.front().outcome.ready()); sent.pop_front()) {
    const Result<Acknowledgement> outcome = sent.front().outcome.get();
    TrackingEvent subject = std::move(sent.front().subject);
    const std::optional<Error> failure = failure_in(outcome);
    const auto replayed = [](const Copy& copy) { return std::get<Stored>(copy.outcome).replayed; };
    if (!failure || failure->code == ErrorCode::expired) {
      if (failure || std::ranges::any_of(outcome->copies, replayed))
        subject.step = Step::deduplicated;
      tracker.emit(std::move(subject));
    } else if (is_worth_awaiting(*failure)) {
      throw Interrupted{};
    } else {
      report_refusal(tracker, subject, *failure);
    }
  }
}

}  // namespace weir::tracking
