#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/client/operations.h"
#include "core/routing/producer.h"
#include "core/wire/stream.h"

namespace weir::client {

/// One lease owner's link to one partition. A step is a small change, such as an acknowledgement or
/// a stored position. Steps take effect in order, and many share one command.
class ConsumerLink {
 public:
  /// Receives the command's decoder, positioned at this step's result.
  using StepDone = Completion<Decoder*>;

  ConsumerLink(Environment environment, routing::Cluster& cluster, Operations& operations,
               const wire::DestinationMap& destination, std::uint32_t partition, Duration timeout);

  /// A step's weight in proportion to its size. A command's total weight is bounded, so these
  /// weights bound its size too.
  static std::uint64_t weight_by_size(std::string_view step);
  /// `step` is already encoded. A step with an `effect` gets a command of its own.
  void step(std::string_view step, std::uint64_t weight, StepDone done,
            std::optional<wire::Effect> effect = std::nullopt);
  /// Fails the operation if the reply does not decode as an `Answer`. A query that may wait names
  /// the lease owner.
  template <class Answer>
  void ask(Operation& operation, decltype(wire::Query::body) body,
           std::optional<MonotonicTime> wait_until, std::function<void(Answer)> answered) {
    wire::Query request{Route{}, std::move(body)};
    if (wait_until) request.lease_owner = lease_owner_;
    operations_.query<Answer>(operation, place_, request,
                              wait_until.value_or(environment_.clock.now()), std::move(answered));
  }
  /// `Operations::long_poll` on this partition. A query that may wait names the lease owner.
  template <class Answer>
  void long_poll(decltype(wire::Query::body) body, Duration wait, Completion<Answer> done) {
    wire::Query request{Route{}, std::move(body)};
    if (wait > Duration()) request.lease_owner = lease_owner_;
    operations_.long_poll(place_, request, wait, timeout_, std::move(done));
  }
  /// Keeps a request open at the leader while `holds` returns true, so that a new leader learns
  /// that the lease owner is alive. Ends when the link's operations are abandoned.
  void keep_alive(std::function<bool()> holds);

  [[nodiscard]] PartitionId partition() const { return producer_.partition(); }
  [[nodiscard]] std::uint32_t index() const { return place_.partition; }
  [[nodiscard]] LeaseOwnerId lease_owner() const { return lease_owner_; }
  void on_map();
  /// Answers every step now, so that no answer outlives the link's owner.
  void abandon(const Error& why);

 private:
  [[nodiscard]] Error deleted() const;
  void answer_refused();

  Environment environment_;
  routing::Cluster& cluster_;
  Operations& operations_;
  Place place_;
  Duration timeout_;
  LeaseOwnerId lease_owner_;
  routing::Producer producer_;
  /// The callbacks of the steps in the producer's newest request.
  std::shared_ptr<std::vector<StepDone>> step_callbacks_;
  std::uint64_t weight_ = 0;
  bool keeping_alive_ = false;
  /// Steps taken in this turn of the loop, after the partition was deleted.
  std::vector<StepDone> refused_;
  Deferred refusal_{environment_.tasks, [this] { answer_refused(); }};
};

/// What a worker and a tracker share: a link, and the operations that end when either is closed.
class LinkedConsumer {
 public:
  void on_map() { link_.on_map(); }
  void abandon(const Error& why) {
    closed_ = true;
    operations_.abandon(why);
    link_.abandon(why);
  }

 protected:
  LinkedConsumer(Environment environment, routing::Cluster& cluster,
                 const wire::DestinationMap& destination, std::uint32_t partition, Duration timeout)
      : clock_(environment.clock),
        timeout_(timeout),
        operations_(environment, cluster),
        link_(environment, cluster, operations_, destination, partition, timeout) {}

  Clock& clock_;
  Duration timeout_;
  Operations operations_;
  ConsumerLink link_;
  bool closed_ = false;
};

/// Reads the result of a step.
template <class T>
Result<T> decode_step(const Result<Decoder*>& result) {
  if (!result) return fail(result.error());
  if ((*result)->at_end()) return fail(undecodable_answer());
  T value{};
  (**result)(value);
  if ((*result)->failed()) return fail(undecodable_answer());
  return value;
}

}  // namespace weir::client
