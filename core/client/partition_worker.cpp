#include "core/client/partition_worker.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir::client {
namespace {

Result<void> result_of(wire::Standing standing, wire::Ticket ticket) {
  const auto superseded = [ticket](std::string_view why) {
    return fail(ErrorCode::superseded,
                fmt::format("delivery {} of the message at offset {} is superseded: {}",
                            wire::DeliveryCounts::of(ticket).tries, ticket.first, why));
  };
  switch (standing) {
    case wire::Standing::accepted:
      return {};
    case wire::Standing::ended:
      return superseded("it has ended");
    case wire::Standing::redelivered:
      return superseded("the message has been delivered again");
    case wire::Standing::dead:
      return superseded("the message is a dead letter");
    case wire::Standing::gone:
      return superseded("the message has left the queue");
  }
  return fail(undecodable_answer());
}

struct Reading {
  std::vector<wire::Ticket> tickets;
  std::function<void(std::vector<Delivery>)> done;
  std::size_t next = 0;
  std::vector<Delivery> deliveries{};
};

void read_on(ConsumerLink& link, Operation& operation, const std::shared_ptr<Reading>& reading) {
  if (reading->next == reading->tickets.size())
    return reading->done(std::move(reading->deliveries));
  wire::Pick pick;
  for (std::size_t i = reading->next; i < reading->tickets.size(); ++i) {
    pick.offsets.push_back(reading->tickets[i].first);
  }
  link.ask<std::vector<wire::Batch>>(
      operation, encode(wire::QueueQuery(pick)), std::nullopt,
      [&link, &operation, reading](const std::vector<wire::Batch>& picked) {
        if (picked.empty()) ++reading->next;
        for (const wire::Batch& each : picked) {
          std::optional<Message> message = decode<Message>(each.messages);
          if (!message || reading->next == reading->tickets.size() ||
              each.first != reading->tickets[reading->next].first) {
            return operation.fail(undecodable_answer());
          }
          message->partition = link.index();
          const auto counts = wire::DeliveryCounts::of(reading->tickets[reading->next++]);
          reading->deliveries.push_back({{std::move(*message), each.first, each.timestamp},
                                         counts.tries,
                                         link.partition().value,
                                         counts.given_back});
        }
        read_on(link, operation, reading);
      });
}

}  // namespace

void take_step(ConsumerLink& link, const wire::QueueStep& step, ConsumerLink::StepDone done) {
  link.step(encode_string(step), wire::weight_of(step), std::move(done));
}

void read_tickets(ConsumerLink& link, Operation& operation, std::vector<wire::Ticket> tickets,
                  std::function<void(std::vector<Delivery>)> done) {
  read_on(link, operation, std::make_shared<Reading>(Reading{std::move(tickets), std::move(done)}));
}

PartitionWorker::PartitionWorker(Environment environment, routing::Cluster& cluster,
                                 const wire::DestinationMap& queue, std::uint32_t partition,
                                 std::uint32_t prefetch, Duration timeout, Leases leases)
    : LinkedConsumer(environment, cluster, queue, partition, timeout),
      tasks_(environment.tasks),
      prefetch_(prefetch),
      holder_(leases == Leases::own ? link_.lease_owner() : wire::kNobody) {}

void PartitionWorker::take(std::uint32_t count, Duration wait, Offset from,
                           Completion<std::vector<Delivery>> done) {
  if (count == 0) {
    return fail_later(tasks_, std::move(done),
                      {ErrorCode::invalid_argument, "the count must be at least 1"});
  }
  wait = bounded_wait(wait);
  const auto leased = std::make_shared<std::optional<std::vector<wire::Ticket>>>(std::in_place);
  auto [operation, finish] = operations_.begin<std::vector<Delivery>>(
      timeout_ + wait,
      [this, leased, done = std::move(done)](Result<std::vector<Delivery>> result) {
        if (!result) give_back(**leased);
        leased->reset();
        done(std::move(result));
      });
  const Take take{operation, std::move(finish),   std::min(count, prefetch_),
                  from,      clock_.now() + wait, leased};
  lucky_ || wait == Duration() ? lease(take) : await(take);
}

void PartitionWorker::await_any(Completion<bool> done) {
  link_.long_poll(encode(wire::QueueQuery(wire::Await{holder_, prefetch_})), wire::kMaxWait,
                  std::move(done));
}

void PartitionWorker::cancel_takes() {
  operations_.abandon({ErrorCode::aborted, "the take was cancelled"});
  keep_alive();
}

void PartitionWorker::keep_alive() {
  link_.keep_alive([this] { return (lost_count_ || !unsettled_.empty()) && !closed_; });
}

void PartitionWorker::await(const Take& take) {
  link_.ask<bool>(*take.operation, encode(wire::QueueQuery(wire::Await{holder_, prefetch_})),
                  take.wait_until, [this, take](bool available) {
                    if (available) return lease(take);
                    clock_.now() < take.wait_until ? await(take) : take.finish({});
                  });
}

void PartitionWorker::lease(const Take& take) {
  take_step(link_, wire::Lease{holder_, take.count, prefetch_, take.from},
            [this, take](const Result<Decoder*>& result) {
              const auto tickets = decode_step<std::vector<wire::Ticket>>(result);
              // Whatever the request leased is delivered again, so an unknown outcome is a plain
              // failure.
              tickets ? on_leased(take, *tickets)
                      : take.finish(fail(routing::failure_of(tickets.error())));
            });
}

void PartitionWorker::on_leased(const Take& take, const std::vector<wire::Ticket>& tickets) {
  lucky_ = !tickets.empty();
  // A delivery whose lease runs out is never settled, so the set needs a bound. Past the bound, the
  // worker only knows that some deliveries are unsettled.
  constexpr std::size_t kMaxUnsettled = 65'536;
  lost_count_ = lost_count_ || unsettled_.size() > kMaxUnsettled;
  if (!lost_count_ && holder_ != wire::kNobody) unsettled_.insert(tickets.begin(), tickets.end());
  if (!*take.leased) return give_back(tickets);
  *take.leased = tickets;
  keep_alive();
  read_tickets(link_, *take.operation, tickets,
               [this, take, tickets](std::vector<Delivery> deliveries) {
                 forget_missing(tickets, deliveries);
                 if (deliveries.empty() && clock_.now() < take.wait_until) return await(take);
                 take.finish(std::move(deliveries));
               });
}

void PartitionWorker::forget_missing(const std::vector<wire::Ticket>& tickets,
                                     const std::vector<Delivery>& deliveries) {
  auto next = deliveries.begin();
  for (const wire::Ticket& ticket : tickets) {
    if (next != deliveries.end() && next->offset == ticket.first) {
      ++next;
    } else {
      unsettled_.erase(ticket);
    }
  }
}

void PartitionWorker::give_back(const std::vector<wire::Ticket>& tickets) {
  for (const wire::Ticket& ticket : tickets) {
    // Nobody tries again if this fails, and the lease then runs out.
    unsettled_.erase(ticket);
    if (!closed_) judge({ticket, wire::Verdict::Kind::give_back}, 0, [](const Result<void>&) {});
  }
}

void PartitionWorker::judge(const wire::Verdict& verdict, std::uint64_t queue,
                            Completion<void> done) {
  if (queue != 0 && queue != link_.partition().value) {
    return fail_later(
        tasks_, std::move(done),
        {ErrorCode::superseded, "the delivery is from another queue, or one that was deleted"});
  }
  take_step(
      link_, verdict, [this, verdict, done = std::move(done)](const Result<Decoder*>& result) {
        const auto standing = decode_step<wire::Standing>(result);
        if (!standing) return done(fail(standing.error()));
        if (*standing != wire::Standing::accepted || verdict.kind != wire::Verdict::Kind::extend) {
          unsettled_.erase(verdict.ticket);
        }
        done(result_of(*standing, verdict.ticket));
      });
}

void PartitionWorker::close(Completion<void> done) {
  closed_ = true;
  operations_.abandon(closed());
  // The queue knows best what this worker holds, since a lease's answer may still be on its way.
  wire::Leave leave{link_.lease_owner()};
  if (!lost_count_) {
    leave.seen.emplace();
    for (const wire::Ticket& ticket : unsettled_) leave.seen->insert(ticket.first);
  }
  take_step(link_, leave, [done = std::move(done)](const Result<Decoder*>& result) {
    done(result.map([](Decoder*) {}));
  });
}

}  // namespace weir::client
