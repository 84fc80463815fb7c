#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/client/operations.h"
#include "core/routing/outbox.h"
#include "core/wire/queue.h"

namespace weir::client {

/// One consumer's steps and queries to one queue. Steps take effect in order, and share commands.
class QueueLink {
 public:
  /// Gets the decoder at its step's result.
  using StepDone = Completion<Decoder*>;

  QueueLink(Environment environment, routing::Cluster& cluster, Operations& operations,
            const wire::DestinationMap& queue, Duration timeout);

  void step(const wire::QueueStep& step, StepDone done);
  /// Fails the operation if the answer is no `Answer`.
  template <class Answer>
  void ask(Operation& operation, const wire::QueueQuery& query,
           std::optional<MonotonicTime> wait_until, std::function<void(Answer)> answered) {
    wire::Query request{Route{}, encode(query)};
    if (std::holds_alternative<wire::Await>(query)) request.holder = holder_;
    operations_.query(operation, place_, request, wait_until.value_or(environment_.clock.now()),
                      [&operation, answered = std::move(answered)](const Bytes& bytes) {
                        std::optional<Answer> answer = decode<Answer>(bytes);
                        answer ? answered(std::move(*answer))
                               : operation.fail(undecodable_answer());
                      });
  }
  /// Keeps a request open at the leader for a while, which shows that the holder is there.
  void attend(Operation& operation, const Callback& done);
  /// Reads the tickets' messages. Those that have left the queue meanwhile are left out.
  void read(Operation& operation, std::vector<wire::Ticket> tickets,
            std::function<void(std::vector<Delivery>)> done);

  [[nodiscard]] std::uint64_t identity() const { return outbox_.partition().value; }
  [[nodiscard]] HolderId holder() const { return holder_; }
  void on_map();
  void abandon(const Error& why) { outbox_.abandon(why); }

 private:
  struct Reading;

  void read_on(Operation& operation, const std::shared_ptr<Reading>& reading);
  [[nodiscard]] Error deleted() const;

  Environment environment_;
  routing::Cluster& cluster_;
  Operations& operations_;
  Place place_;
  Duration timeout_;
  HolderId holder_;
  routing::Outbox outbox_;
  /// Of the outbox's newest request.
  std::shared_ptr<std::vector<StepDone>> riders_;
  std::uint64_t weight_ = 0;
};

}  // namespace weir::client
