#pragma once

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

/// Ends a batch where it is, to be fetched again from the stored positions. It is no
/// `std::exception`, so that handlers let it pass.
struct Interrupted {};
/// The position of the message's segment has passed it, so the call can have no effect any more.
struct Overtaken : Interrupted {};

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
  /// Fills in what the seat knows.
  void emit(TrackingEvent event) const;
  void log(std::string_view line) const;
};

/// A publish of a handler's that has not been looked at yet.
struct Sent {
  Future<Result<Acknowledgement>> outcome;
  /// What to trace, and to report if it is refused.
  TrackingEvent subject;
};

/// One call of one handler for one message.
class Invocation final : public Context {
 public:
  /// `segment` is the one whose position covers this call. Publishes are added to `sent`.
  Invocation(const TrackerContext& tracker_context, const Claim& claim,
             const StoredMessage& message, const Binding& binding, std::uint32_t segment,
             std::deque<Sent>& sent);

  [[nodiscard]] const StoredMessage& message() const override { return message_; }
  [[nodiscard]] const std::string& consumer() const override {
    return tracker_context_.settings().name;
  }
  [[nodiscard]] const std::string& handler() const override { return binding_.name; }
  [[nodiscard]] std::string idempotency_key() const override;
  void publish(Message message) override { send(std::move(message), effect(++sends_)); }
  Result<std::string> request(Message message) override;
  Async<Receipt> execute(StateRequest command) override;
  Result<std::string> query(StateRequest question) override;
  void store_position() override { position_wanted_ = true; }

  WallTime now() override { return tracker_context_.runtime->now(); }
  std::uint64_t random() override { return tracker_context_.runtime->random(); }
  void sleep(Duration duration) override { tracker_context_.runtime->sleep(duration); }
  [[nodiscard]] Lock lock(const std::string& name) override {
    return tracker_context_.runtime->lock(name);
  }
  void log(std::string line) override { tracker_context_.runtime->log(std::move(line)); }

  /// Before each try.
  void restart() { sends_ = 0; }
  /// Waits for the state commands that it has begun.
  void await_commands();
  /// The same after a failure, to which their refusals add nothing. It still throws `Overtaken`: a
  /// call whose command was dropped must give no result, or a requester would count on the command.
  void outwait_commands();
  /// Publishes the result, if the message is a request.
  void answer(const Result<std::string>& reply);
  void forgo_deduplication() { deduplicated_ = false; }
  /// Tells the error log.
  void report(const std::string& reason);
  [[nodiscard]] bool position_wanted() const { return position_wanted_; }
  /// For the trace.
  [[nodiscard]] TrackingEvent event(TrackingEvent::Step step, std::uint64_t count = 0) const;

 private:
  std::shared_ptr<detail::Gate> start(Callback body) override {
    return tracker_context_.runtime->start(std::move(body));
  }
  std::string remember(std::string_view name, const std::function<std::string()>& work) override;

  /// Nothing unless its sends are deduplicated.
  [[nodiscard]] std::optional<wire::Effect> effect(std::uint64_t send) const;
  /// False if an interceptor has blocked it.
  bool send(Message message, std::optional<wire::Effect> effect);

  const TrackerContext& tracker_context_;
  const StoredMessage& message_;
  const Binding& binding_;
  std::deque<Sent>& sent_;
  ClaimEpoch claim_;
  /// With no send.
  wire::Effect effect_;
  std::uint64_t sends_ = 0;
  std::vector<Async<Receipt>> commands_;
  /// With no stored position, no receipt could ever be forgotten.
  bool deduplicated_ = !tracker_context_.settings().client_controlled_index;
  bool position_wanted_ = false;
};

/// Whether doing the batch again may mend this.
bool is_passing(const Error& error);

}  // namespace weir::tracking
