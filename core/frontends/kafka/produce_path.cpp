// Why an idempotent producer's batch is stored once in each destination: the front end keeps no
// sequences, and the partitions recognise repeats. In the partition that the producer names, the
// batch is an effect under the producer's id, epoch and sequence, so a repeat gets the first try's
// offset from its receipt. Each copy for another destination is an effect under that offset. The
// producer is told of success only once every copy is stored, and until then it retries. A retry
// through any node so makes the missing copies and no others.

#include "core/frontends/kafka/produce_path.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/routing/sender.h"
#include "core/routing/topics.h"

namespace weir::kafka {
namespace {

/// A decoded receipt for a run of messages.
struct Taken {
  Offset first;
  /// A queue that is full takes fewer than all.
  std::uint64_t count = std::numeric_limits<std::uint64_t>::max();
};

/// The outer error is a failure to write. The inner error is the partition's own rejection.
Checked<Result<Taken>> receipt_of(const routing::WriteOutcome& outcome) {
  if (const auto* unknown = std::get_if<Unknown>(&outcome))
    return refuse(Status::request_timed_out, unknown->cause.message);
  if (const auto* refused = std::get_if<Refused>(&outcome)) {
    const Error& why = refused->error;
    return refuse(why.code == ErrorCode::overloaded ? Status::not_enough_replicas : status_of(why),
                  why.message);
  }
  const auto& result = std::get<wire::Written>(outcome).receipt.result;
  if (const auto* rejection = std::get_if<Error>(&result)) return Result<Taken>(fail(*rejection));
  const Bytes encoded(std::get<std::string>(result));
  Taken taken;
  Decoder{encoded}(taken.first, taken.count);
  return Result<Taken>(taken);
}

/// See `wire::Numbering::consecutive`.
Status status_of_rejection(ErrorCode code) {
  if (code == ErrorCode::expired) return Status::duplicate_sequence_number;
  if (code == ErrorCode::not_found) return Status::unknown_producer_id;
  return code == ErrorCode::conflict ? Status::invalid_producer_epoch
                                     : Status::out_of_order_sequence_number;
}

/// What to tell the producer about a copy that may be missing, or nothing if the copy needs no more
/// tries.
std::optional<Refusal> shortfall_of(const routing::WriteOutcome& outcome,
                                    const std::string& destination, std::uint64_t count,
                                    bool idempotent) {
  const Checked<Result<Taken>> receipt = receipt_of(outcome);
  if (!receipt) {
    if (receipt.error().status == Status::unknown_topic_or_partition) return std::nullopt;
    return Refusal{Status::request_timed_out, fmt::format("stored, but perhaps not in '{}': {}",
                                                          destination, receipt.error().why)};
  }
  const Result<Taken>& taken = *receipt;
  if (taken ? taken->count >= count : taken.error().code == ErrorCode::expired) return std::nullopt;
  // An idempotent producer must retry: after a final error it may reuse the batch's sequence for
  // another batch, which would pass for a repeat. Any other producer must not, since each try would
  // store the batch again.
  return Refusal{idempotent ? Status::not_enough_replicas_after_append : Status::policy_violation,
                 fmt::format("stored, but not in '{}': {}", destination,
                             taken ? "the queue is full (max-messages)" : taken.error().message)};
}

wire::MessageView first_of(const Bytes& run) {
  wire::MessageView message;
  Decoder{run}(message);
  return message;
}

}  // namespace

routing::Outbox& ProducePath::outbox_of(const wire::DestinationMap& destination,
                                        std::uint32_t partition) {
  const PartitionId id = destination.partitions[partition].route.partition;
  if (const auto known = outboxes_.find(id); known != outboxes_.end()) return known->second;
  const routing::Outbox::Settings settings{
      id, destination.options.receipt_window, wire::kMaxProducerWindow,
      [this](wire::Write& write) {
        write.bindings = bindings_;
        write.fanned_out = fanning_out_since_.has_value();
      },
      [this] { fanning_out_since_ = environment_.clock.now(); }};
  return outboxes_.try_emplace(id, environment_, cluster_, settings).first->second;
}

void ProducePath::store(const wire::DestinationMap& stream, std::uint32_t partition,
                        Produced produced, const std::string& user, MonotonicTime deadline,
                        Done done) {
  if (fanning_out_since_ && !fanout_.worth_fanning_out(*fanning_out_since_)) {
    fanning_out_since_.reset();
    ++fanout_stops_;
  }
  std::optional<wire::Effect> effect;
  if (const std::optional<Stamp>& stamp = produced.stamp) {
    effect = {.consumer = hash(user, stamp->producer),
              .generation = static_cast<std::uint64_t>(stamp->epoch),
              .index = Offset(stamp->sequence),
              .send = produced.count,
              .numbering = wire::Numbering::consecutive,
              .content = static_cast<std::uint32_t>(produced.content)};
  }
  routing::Outbox& outbox = outbox_of(stream, partition);
  const auto produce_batch = std::make_shared<ProduceBatch>(
      ProduceBatch{outbox.partition(), stream.created, Bytes(produced.run), effect, deadline,
                   std::move(done), fanout_stops_});
  outbox.push({std::move(produced.run), std::nullopt, deadline,
               [this, produce_batch](const routing::WriteOutcome& outcome) {
                 on_stored(produce_batch, outcome);
                 settle(*produce_batch);
               },
               effect});
}

void ProducePath::on_stored(const Handle& produce_batch, const routing::WriteOutcome& outcome) {
  produce_batch->result =
      receipt_of(outcome).and_then([](const Result<Taken>& taken) -> Checked<Offset> {
        if (taken) return taken->first;
        return refuse(status_of_rejection(taken.error().code), taken.error().message);
      });
  if (!produce_batch->result) return;
  // The partition has confirmed that the bindings in `index_` are no older than its own.
  for (const routing::FilterIndex::Target target :
       index_.match(first_of(produce_batch->run).topic)) {
    const wire::DestinationMap& destination = cluster_.map().destinations[target];
    if (destination.created != produce_batch->created)
      copy(produce_batch, destination, *produce_batch->result);
  }
  // A subscriber may miss a message, but never gets one twice.
  const bool repeat = produce_batch->effect && std::get<wire::Written>(outcome).replayed;
  if (!repeat && (fanning_out_since_ || produce_batch->fanout_stops != fanout_stops_))
    fan_out(produce_batch);
}

void ProducePath::copy(const Handle& produce_batch, const wire::DestinationMap& destination,
                       Offset first) {
  std::optional<wire::Effect> effect;
  if (produce_batch->effect) {
    // The cluster's id is part of the name, since a restored cluster may use an offset a second
    // time.
    effect = {.consumer = mix(mix(produce_batch->effect->consumer, produce_batch->partition.value),
                              cluster_.id().value),
              .index = first,
              .numbering = wire::Numbering::rising};
  }
  std::map<std::uint32_t, Produced> shares;
  const Bytes& run = produce_batch->run;
  Message keyed{std::string(first_of(run).topic)};
  for (std::size_t at = 0, end = 0; at < run.size(); at = end) {
    end = wire::end_of_message(run.view(), at);
    std::uint32_t partition = 0;
    if (destination.partitions.size() > 1) {
      keyed.key = first_of(run.slice(at)).key;
      partition = routing::choose_partition(keyed, destination.options.partitions);
    }
    shares[partition].run.append(run.view().substr(at, end - at));
    ++shares[partition].count;
  }
  for (auto& [partition, share] : shares) {
    ++produce_batch->open;
    const auto landed = [produce_batch, name = destination.options.name,
                         count = share.count](const routing::WriteOutcome& outcome) {
      // An unknown outcome outranks other errors, since it makes the client try again.
      const std::optional<Refusal> shortfall =
          shortfall_of(outcome, name, count, produce_batch->effect.has_value());
      if (shortfall && (produce_batch->result || shortfall->status == Status::request_timed_out))
        produce_batch->result = tl::unexpected(*shortfall);
      settle(*produce_batch);
    };
    outbox_of(destination, partition)
        .push({std::move(share.run), std::nullopt, produce_batch->deadline, landed, effect});
  }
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
  for (auto each = outboxes_.begin(); each != outboxes_.end();) {
    const bool deleted = cluster_.find(each->first) == nullptr;
    deleted ? each->second.abandon({ErrorCode::not_found, "the stream has been deleted"})
            : each->second.wake();
    each = deleted ? outboxes_.erase(each) : std::next(each);
  }
}

}  // namespace weir::kafka
