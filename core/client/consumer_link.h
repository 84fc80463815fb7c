#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/client/operations.h"
#include "core/routing/outbox.h"
#include "core/wire/stream.h"

namespace weir::client {

/// One lease owner's steps and queries to one partition of a queue or a stream. Steps take effect
/// in order, and share commands.
class ConsumerLink {
 public:
  /// Gets the decoder at its step's result.
  using StepDone = Completion<Decoder*>;

  ConsumerLink(Environment environment, routing::Cluster& cluster, Operations& operations,
               const wire::DestinationMap& destination, std::uint32_t partition, Duration timeout);

  /// A command's weight is bounded, and with these weights so is its size.
  static std::uint64_t weight_by_size(std::string_view step);
  /// `step` is encoded. One with an effect travels alone.
  void step(std::string_view step, std::uint64_t weight, StepDone done,
            std::optional<wire::Effect> effect = std::nullopt);
  /// Fails the operation if the answer is no `Answer`. A query that may wait names the lease owner.
  template <class Answer>
  void ask(Operation& operation, decltype(wire::Query::body) body,
           std::optional<MonotonicTime> wait_until, std::function<void(Answer)> answered) {
    wire::Query request{Route{}, std::move(body)};
    if (wait_until) request.lease_owner = lease_owner_;
    operations_.query(operation, place_, request, wait_until.value_or(environment_.clock.now()),
                      [&operation, answered = std::move(answered)](const Bytes& bytes) {
                        std::optional<Answer> answer = decode<Answer>(bytes);
                        answer ? answered(std::move(*answer))
                               : operation.fail(undecodable_answer());
                      });
  }
  /// Keeps a request open at the leader for as long as `holds` says so, so that a new leader finds
  /// the lease owner. It ends with the link's operations.
  void keep_alive(std::function<bool()> holds);

  [[nodiscard]] PartitionId partition() const { return outbox_.partition(); }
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
  routing::Outbox outbox_;
  /// Of the outbox's newest request.
  std::shared_ptr<std::vector<StepDone>> riders_;
  std::uint64_t weight_ = 0;
  bool keeping_alive_ = false;
  /// Steps taken in this turn of the loop, after the partition was deleted.
  std::vector<StepDone> refused_;
  Deferred refusal_{environment_.tasks, [this] { answer_refused(); }};
};

}  // namespace weir::client
