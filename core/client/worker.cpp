#include "core/client/worker.h"

#include <fmt/core.h>

#include <utility>

namespace weir::client {
namespace {

Result<void> result_of(wire::Standing standing, wire::Ticket ticket) {
  const auto superseded = [ticket](std::string_view why) {
    return fail(ErrorCode::superseded,
                fmt::format("delivery {} of the message at offset {} is superseded: {}",
                            ticket.second, ticket.first, why));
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

}  // namespace

Worker::Worker(Environment environment, routing::Cluster& cluster,
               const wire::DestinationMap& queue, std::uint32_t prefetch, Duration timeout)
    : clock_(environment.clock),
      prefetch_(prefetch),
      timeout_(timeout),
      operations_(environment, cluster),
      link_(environment, cluster, operations_, queue, timeout) {}

void Worker::take(std::uint32_t count, Duration wait, Completion<std::vector<Delivery>> done) {
  wait = bounded_wait(wait);
  auto [operation, finish] = operations_.begin(timeout_ + wait, std::move(done));
  const Take take{operation, std::move(finish), count, clock_.now() + wait};
  lucky_ || wait == Duration() ? lease(take) : await(take);
}

void Worker::await(const Take& take) {
  link_.ask<bool>(*take.operation, wire::Await{link_.holder(), prefetch_}, take.wait_until,
                  [this, take](bool available) {
                    if (available) return lease(take);
                    clock_.now() < take.wait_until ? await(take) : take.finish({});
                  });
}

void Worker::lease(const Take& take) {
  const auto leased =
      take.operation->guard([this, take](Result<std::vector<wire::Ticket>> tickets) {
        if (!tickets) return take.operation->fail(tickets.error());
        link_.read(*take.operation, std::move(*tickets),
                   [this, take](std::vector<Delivery> deliveries) {
                     if (deliveries.empty() && clock_.now() < take.wait_until) return await(take);
                     take.finish(std::move(deliveries));
                   });
      });
  link_.step(wire::Lease{link_.holder(), take.count, prefetch_},
             lifetime_.guard([this, leased = Completion<std::vector<wire::Ticket>>(leased)](
                                 const Result<Decoder*>& result) {
               if (!result) {
                 // Whatever it has leased is delivered again, so the take has simply failed.
                 const bool unknown = result.error().code == ErrorCode::unknown_outcome;
                 return leased(fail(unknown ? ErrorCode::unavailable : result.error().code,
                                    result.error().message));
               }
               std::vector<wire::Ticket> tickets;
               (**result)(tickets);
               if ((*result)->failed()) return leased(fail(undecodable_answer()));
               lucky_ = !tickets.empty();
               unsettled_ += tickets.size();
               attend();
               leased(std::move(tickets));
             }));
}

void Worker::attend() {
  if (unsettled_ == 0 || closed_ || std::exchange(attending_, true)) return;
  const auto begun =
      operations_.begin<void>(timeout_ + wire::kMaxWait, [this](const Result<void>& result) {
        attending_ = false;
        if (result || result.error().code == ErrorCode::unavailable) attend();
      });
  link_.ask<bool>(*begun.first, wire::Await{link_.holder(), 0}, clock_.now() + wire::kMaxWait,
                  [finish = begun.second](bool) { finish({}); });
}

void Worker::judge(const wire::Verdict& verdict, Completion<void> done) {
  link_.step(verdict, [this, alive = lifetime_.watch(), verdict,
                       done = std::move(done)](const Result<Decoder*>& result) {
    if (!result) return done(fail(result.error()));
    wire::Standing standing = wire::Standing::gone;
    if ((*result)->at_end()) return done(fail(undecodable_answer()));
    (**result)(standing);
    // A delivery that is settled twice must not count for another, so this errs on the high side.
    if (!alive.expired() && standing == wire::Standing::accepted &&
        verdict.kind == wire::Verdict::Kind::ack && unsettled_ > 0) {
      --unsettled_;
    }
    done(result_of(standing, verdict.ticket));
  });
}

void Worker::close(Completion<void> done) {
  closed_ = true;
  operations_.abandon({ErrorCode::closed, "the worker was closed"});
  link_.step(wire::Leave{link_.holder()}, [done = std::move(done)](const Result<Decoder*>& result) {
    done(result.map([](Decoder*) {}));
  });
}

void Worker::abandon(const Error& why) {
  closed_ = true;
  operations_.abandon(why);
  link_.abandon(why);
}

}  // namespace weir::client
