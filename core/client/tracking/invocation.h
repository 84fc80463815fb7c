#pragma once

// Why a handler's effects happen once, although the handler may run many times: each send is named
// by a `wire::Effect`, made of the consumer, its generation, the message's index, the handler and
// the send's number within the call. A handler that sends the same things in the same order
// therefore produces the same names on any tracker, and the receiving partition answers a repeat
// from its receipt. An effect also carries a position that the consumer has stored. Messages below
// that position are fully handled, so the partition can forget their receipts and refuse late
// repeats as `expired`.

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/client/tracking/assignment.h"
#include "core/client/tracking/runtime.h"

namespace weir::tracking {

using Step = TrackingEvent::Step;

/// Thrown to abandon a batch, which is then fetched again from the stored positions. Not a
/// `std::exception`, so that handlers do not catch it.
struct Interrupted {};
/// The stored position of the message's key segment has passed the message, so the handler's call
/// can have no more effects.
struct Overtaken : Interrupted {};
/// The instance is stopping, and will not wait for the handler to wake.
struct Stopping : Interrupted {};

/// One tracker of one consumer, as its tasks know it.
struct TrackerContext {
  std::shared_ptr<Runtime> runtime;
  std::shared_ptr<const PlannedConsumer> consumer;
  /// The client that has the tracker, and the tracker's id there.
  client::Bridge* bridge = nullptr;
  std::uint64_t tracker = 0;
  /// As in a `wire::Effect`.
  std::uint64_t consumer_id = 0;
  std::uint32_t partition = 0;
  std::uint32_t number = 0;

  [[nodiscard]] const ConsumerSettings& settings() const { return consumer->settings; }
  /// Calls a method of the tracker on the loop, and waits for its result.
  auto call(auto method, auto... arguments) const {
    return bridge->start(tracker, method, std::move(arguments)...).get();
  }
  /// Stores a position, and traces that.
  [[nodiscard]] Result<void> store(ClaimEpoch claim, Offset position) const;
  /// Adds the consumer, stream, partition and tracker to `event`, and traces it.
  void emit(TrackingEvent event) const;
  void log(std::string_view line) const;
};

/// A handler's publish whose outcome has not been examined yet.
struct Sent {
  Future<Result<Acknowledgement>> outcome;
  /// The event to trace, or to report if the publish is refused.
  TrackingEvent subject;
};

/// One call of one handler for one message.
class Invocation final : public Context {
 public:
  /// `segment` is the key segment whose position covers this call. Publishes are added to `sent`.
  Invocation(const TrackerContext& tracker_context, const Claim& claim,
             const StoredMessage& message, const Binding& binding, std::uint32_t segment,
             std::deque<Sent>& sent);

  [[nodiscard]] const StoredMessage& message() const override { return message_; }
  [[nodiscard]] const std::string& consumer() const override {
    return tracker_context_.settings().name;
  }
  [[nodiscard]] const std::string& handler() const override { return binding_.name; }
  [[nodiscard]] std::string idempotency_key() const override;
  void publish(Message message) override { send(std::move(message), effect(next_send())); }
  Result<std::string> request(Message message, const RequestOptions& options) override;
  Async<Receipt> execute(StateRequest command) override {
    return execute_shown(std::move(command), {});
  }
  WallTime schedule(std::string id, When when, Message message) override;
  bool reschedule(std::string id, When when) override;
  bool cancel(std::string id) override;
  Result<std::string> query(StateRequest question) override;
  void store_position() override { position_wanted_ = true; }

  WallTime now() override { return tracker_context_.runtime->now(); }
  std::uint64_t random() override { return tracker_context_.runtime->random(); }
  void sleep(Duration duration) override {
    if (!tracker_context_.runtime->nap(duration)) throw Stopping{};
  }
  [[nodiscard]] Lock lock(const std::string& name) override {
    return tracker_context_.runtime->lock(name);
  }
  void log(std::string line) override { tracker_context_.runtime->log(std::move(line)); }

  /// Numbers the sends from 1 again. Called before each try, so that a retry repeats the same
  /// effects.
  void restart() { sends_ = 0; }
  /// The number of its latest publish, request or command.
  [[nodiscard]] std::uint64_t sends() const { return sends_; }
  /// How many sends and calls of `once` the furthest try has made.
  [[nodiscard]] std::uint64_t effects() const { return effects_; }
  /// For the end of a call that another object has begun.
  void resume_after(std::uint64_t effects) { effects_ = effects; }
  /// Waits for the state commands that the handler has begun.
  void await_commands();
  /// Like `await_commands`, after the handler has failed, so refusals are ignored. Still throws
  /// `Overtaken`: a call whose command was dropped must give no result, or a requester would count
  /// on the command.
  void outwait_commands();
  /// Publishes the result, if the message is a request.
  void answer(const Result<std::string>& reply);
  /// Publishes a `HandlerFailure` to the error log.
  void report(const std::string& reason);
  [[nodiscard]] bool position_wanted() const { return position_wanted_; }
  /// A trace event about this call.
  [[nodiscard]] TrackingEvent event(TrackingEvent::Step step, std::uint64_t count = 0) const;

 private:
  std::shared_ptr<detail::Gate> start(Callback body) override {
    return tracker_context_.runtime->start(std::move(body));
  }
  std::string remember(std::string_view name, const std::function<std::string()>& work) override;

  Async<Receipt> execute_shown(StateRequest command,
                               const std::function<std::string()>& show) override;

  std::uint64_t next_send() {
    effects_ = std::max(effects_, ++sends_);
    return sends_;
  }
  /// Names this call's message as the cause, and runs the dispatch interceptors. False if one has
  /// blocked the message.
  bool dispatch(Message& message) const;
  Result<std::string> await_result(const std::string& id, std::uint32_t partition, Offset cursor,
                                   Duration timeout, TrackingEvent subject);
  bool change_timer(Step step, std::string id, std::optional<When> when);
  /// The identity of send number `send`, or nothing if this call's sends are not deduplicated.
  [[nodiscard]] std::optional<wire::Effect> effect(std::uint64_t send) const;
  /// False if a dispatch interceptor has blocked the message.
  bool send(Message message, std::optional<wire::Effect> effect);

  const TrackerContext& tracker_context_;
  const StoredMessage& message_;
  const Binding& binding_;
  std::deque<Sent>& sent_;
  ClaimEpoch claim_;
  /// What all of this call's effects share: everything but `send`.
  wire::Effect effect_;
  std::uint64_t sends_ = 0;
  std::uint64_t effects_ = 0;
  std::vector<Async<Receipt>> commands_;
  /// Off when the application controls the index: without a stored position, no receipt could ever
  /// be forgotten.
  const bool deduplicated_ = !tracker_context_.settings().client_controlled_index;
  bool position_wanted_ = false;
};

}  // namespace weir::tracking
