// Why an idempotent producer's batch is stored once in each destination: in the partition that the
// producer names, the batch is a chained effect (sequences.h), so a repeat through any node gets
// the first try's receipt. If other destinations are bound to the topic, the partition also puts
// the batch in its outbox, once, and the receipt names that record. The producer is told of success
// only when the record has been shipped.

#include "core/frontends/kafka/produce_path.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/frontends/kafka/sequences.h"
#include "core/routing/sender.h"

namespace weir::kafka {
namespace {

Checked<Offset> first_offset_of(const routing::WriteOutcome& outcome,
                                const std::optional<wire::Effect>& effect) {
  if (const auto* unknown = std::get_if<Unknown>(&outcome))
    return refuse(Status::request_timed_out, unknown->cause.message);
  if (const auto* refused = std::get_if<Refused>(&outcome)) {
    const Error& why = refused->error;
    return refuse(why.code == ErrorCode::overloaded ? Status::not_enough_replicas : status_of(why),
                  why.message);
  }
  const wire::Receipt& receipt = std::get<wire::Written>(outcome).receipt;
  if (const auto* result = std::get_if<std::string>(&receipt.result)) {
    return wire::Taken::in(*result).value_or(wire::Taken()).first;
  }
  const Error& why = std::get<Error>(receipt.result);
  return tl::unexpected(effect ? out_of_turn(*effect, receipt.chain)
                               : Refusal{status_of(why), why.message});
}

/// What to tell the producer about copies that have not all been made, or nothing if they have.
std::optional<Refusal> shortfall_of(const Result<wire::Shipping>& shipping, bool idempotent) {
  if (shipping && shipping->done) return std::nullopt;
  if (!shipping || shipping->full_queue.empty()) {
    return Refusal{Status::request_timed_out,
                   "stored, but perhaps not yet in the other destinations of its topic"};
  }
  // An idempotent producer must retry: after a final error it may reuse the batch's sequence for
  // another batch, which would pass for a repeat. Any other producer must not, since each try would
  // store the batch again.
  return Refusal{idempotent ? Status::not_enough_replicas_after_append : Status::policy_violation,
                 fmt::format("stored, but not yet in '{}': the queue is full (max-messages)",
                             shipping->full_queue)};
}

MessageView first_of(const Bytes& run) {
  MessageView message;
  Decoder{run}(message);
  return message;
}

}  // namespace

routing::Producer& ProducePath::producer_of(const wire::DestinationMap& destination,
                                            std::uint32_t partition) {
  const PartitionId id = destination.partitions[partition].route.partition;
  if (const auto known = producers_.find(id); known != producers_.end()) return known->second;
  const routing::Producer::Settings settings{
      id, destination.options.receipt_window, wire::kMaxProducerWindow,
      [this, stream = destination.created](wire::Write& write) {
        write.forward = has_copies(write.command, stream);
        write.bindings = bindings_;
        write.fanned_out = fanning_out_since_.has_value();
      },
      [this] { fanning_out_since_ = environment_.clock.now(); }};
  return producers_.try_emplace(id, environment_, cluster_, settings).first->second;
}

void ProducePath::store(const wire::DestinationMap& stream, std::uint32_t partition,
                        Produced produced, const std::string& user, MonotonicTime deadline,
                        Done done) {
  if (fanning_out_since_ && !fanout_.worth_fanning_out(*fanning_out_since_)) {
    fanning_out_since_.reset();
    ++fanout_stops_;
  }
  std::optional<wire::Effect> effect;
  if (produced.stamp) effect = effect_of(produced, user);
  routing::Producer& producer = producer_of(stream, partition);
  const auto produce_batch = std::make_shared<ProduceBatch>(
      ProduceBatch{{wire::DestinationKind::stream, stream.options.name, partition, stream.created},
                   Bytes(produced.run),
                   effect,
                   deadline,
                   std::move(done),
                   fanout_stops_});
  producer.push({std::move(produced.run), std::nullopt, deadline,
                 [this, produce_batch](const routing::WriteOutcome& outcome) {
                   on_stored(produce_batch, outcome);
                   settle(*produce_batch);
                 },
                 effect});
}

void ProducePath::on_stored(const Handle& produce_batch, const routing::WriteOutcome& outcome) {
  produce_batch->result = first_offset_of(outcome, produce_batch->effect);
  if (!produce_batch->result) return;
  const auto& written = std::get<wire::Written>(outcome);
  if (written.receipt.forwarded != wire::RecordNumber())
    await_copies(produce_batch, written.receipt.forwarded);
  // A subscriber may miss a message, but never gets one twice.
  const bool repeat = produce_batch->effect && written.replayed;
  if (!repeat && (fanning_out_since_ || produce_batch->fanout_stops != fanout_stops_))
    fan_out(produce_batch);
}

bool ProducePath::has_copies(const Bytes& run, CatalogVersion stream) const {
  return std::ranges::any_of(index_.match(first_of(run).topic), [&](std::size_t target) {
    return cluster_.map().destinations[target].created != stream;
  });
}

void ProducePath::await_copies(const Handle& produce_batch, wire::RecordNumber record) {
  ++produce_batch->open;
  const Duration left = std::max(produce_batch->deadline - environment_.clock.now(), Duration());
  operations_.long_poll<wire::Shipping>(
      produce_batch->place, {Route{}, wire::AwaitShipping{record}}, left, Duration(),
      [produce_batch](const Result<wire::Shipping>& shipping) {
        if (const auto shortfall = shortfall_of(shipping, produce_batch->effect.has_value()))
          produce_batch->result = tl::unexpected(*shortfall);
        settle(*produce_batch);
      });
}

void ProducePath::fan_out(const Handle& produce_batch) {
  // `LiveFanout` needs deadlines in rising order, so the request's own deadline will not do.
  const MonotonicTime deadline = environment_.clock.now() + std::chrono::seconds(5);
  for (Decoder decoder(produce_batch->run); !decoder.at_end();) {
    Message message;
    decoder(message);
    ++produce_batch->open;
    fanout_.push(message, deadline,
                 [produce_batch](const Result<void>&) { settle(*produce_batch); });
  }
}

void ProducePath::settle(ProduceBatch& produce_batch) {
  if (--produce_batch.open == 0) produce_batch.done(produce_batch.result);
}

void ProducePath::on_map() {
  const wire::ClusterMap& map = cluster_.map();
  if (std::exchange(bindings_, map.bindings) != map.bindings) index_ = routing::index_bindings(map);
  for (auto each = producers_.begin(); each != producers_.end();) {
    const bool deleted = cluster_.find(each->first) == nullptr;
    deleted ? each->second.abandon({ErrorCode::not_found, "the stream has been deleted"})
            : each->second.wake();
    each = deleted ? producers_.erase(each) : std::next(each);
  }
}

}  // namespace weir::kafka
