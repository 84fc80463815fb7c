#include "core/client/queue_link.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir::client {
namespace {

constexpr std::size_t kQueueCommandsInFlight = 16;

void deliver_results(const std::vector<QueueLink::StepDone>& riders,
                     const routing::WriteOutcome& outcome) {
  Result<Bytes> results = Bytes();
  if (const auto* refused = std::get_if<Refused>(&outcome)) {
    results = fail(refused->error);
  } else if (const auto* unknown = std::get_if<Unknown>(&outcome)) {
    results = fail(ErrorCode::unknown_outcome,
                   fmt::format("it may or may not have taken effect: {}", unknown->cause.message));
  } else {
    std::visit(Overloaded{[&](const std::string& result) { results = Bytes(result); },
                          [&](const Error& rejection) { results = fail(rejection); }},
               std::get<wire::Written>(outcome).receipt.result);
  }
  const Bytes bytes = results.value_or(Bytes());
  Decoder decoder(bytes);
  for (const QueueLink::StepDone& done : riders) {
    results ? done(&decoder) : done(fail(results.error()));
  }
}

}  // namespace

QueueLink::QueueLink(Environment environment, routing::Cluster& cluster, Operations& operations,
                     const wire::DestinationMap& queue, Duration timeout)
    : environment_(environment),
      cluster_(cluster),
      operations_(operations),
      place_{wire::DestinationKind::queue, queue.options.name, 0, queue.created},
      timeout_(timeout),
      holder_(environment.random.next()),
      outbox_(environment, cluster,
              {queue.partitions.front().route.partition, queue.options.receipt_window,
               kQueueCommandsInFlight, [this](wire::Write& write) { write.holder = holder_; }}) {}

Error QueueLink::deleted() const {
  return {ErrorCode::not_found, fmt::format("the queue '{}' has been deleted", place_.name)};
}

void QueueLink::on_map() {
  cluster_.find(outbox_.partition()) != nullptr ? outbox_.wake() : outbox_.abandon(deleted());
}

void QueueLink::step(const wire::QueueStep& step, StepDone done) {
  if (cluster_.find(outbox_.partition()) == nullptr) {
    return environment_.tasks.post([done = std::move(done), why = deleted()] { done(fail(why)); });
  }
  const MonotonicTime deadline = environment_.clock.now() + timeout_;
  routing::Outbox::Request* request = outbox_.last_unsent();
  if (request == nullptr || riders_->size() >= wire::kMaxStepsInACommand ||
      weight_ + wire::weight_of(step) > wire::kMaxPrefetch ||
      deadline - request->deadline > timeout_ / 16) {
    weight_ = 0;
    riders_ = std::make_shared<std::vector<StepDone>>();
    request = &outbox_.push({std::string(wire::kConsumerMark), std::nullopt, deadline,
                             [riders = riders_](const routing::WriteOutcome& outcome) {
                               deliver_results(*riders, outcome);
                             }});
  }
  weight_ += wire::weight_of(step);
  Encoder{request->command}(step);
  riders_->push_back(std::move(done));
}

void QueueLink::attend(Operation& operation, const Callback& done) {
  operations_.query(operation, place_, {Route{}, wire::Attend{}, Duration(), holder_},
                    environment_.clock.now() + wire::kMaxWait, [done](const Bytes&) { done(); });
}

struct QueueLink::Reading {
  std::vector<wire::Ticket> tickets;
  std::function<void(std::vector<Delivery>)> done;
  std::size_t next = 0;
  std::vector<Delivery> deliveries{};
};

void QueueLink::read(Operation& operation, std::vector<wire::Ticket> tickets,
                     std::function<void(std::vector<Delivery>)> done) {
  read_on(operation, std::make_shared<Reading>(Reading{std::move(tickets), std::move(done)}));
}

void QueueLink::read_on(Operation& operation, const std::shared_ptr<Reading>& reading) {
  if (reading->next == reading->tickets.size())
    return reading->done(std::move(reading->deliveries));
  wire::Pick pick;
  for (std::size_t i = reading->next; i < reading->tickets.size(); ++i) {
    pick.offsets.push_back(reading->tickets[i].first);
  }
  ask<std::vector<wire::Batch>>(
      operation, pick, std::nullopt,
      [this, &operation, reading](const std::vector<wire::Batch>& picked) {
        if (picked.empty()) ++reading->next;
        for (const wire::Batch& each : picked) {
          std::optional<Message> message = decode<Message>(each.messages);
          if (!message || reading->next == reading->tickets.size() ||
              each.first != reading->tickets[reading->next].first) {
            return operation.fail(undecodable_answer());
          }
          message->partition = 0;
          reading->deliveries.push_back({{std::move(*message), each.first, each.timestamp},
                                         reading->tickets[reading->next++].second,
                                         identity()});
        }
        read_on(operation, reading);
      });
}

}  // namespace weir::client
