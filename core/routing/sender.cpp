#include "core/routing/sender.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "core/base/assert.h"
#include "core/routing/layout.h"
#include "core/routing/outcomes.h"
#include "core/routing/topics.h"
#include "core/wire/stream.h"

// Why a publisher's messages keep their order, and are stored once, while bindings change.
//
// `publishes_` is in the order of the calls, and each partition has one producer, which keeps the
// order of its batches. A message has one copy for each destination that it matches:
//
//   cancelled --> appended --> ended
//       ^            |
//       |            | withdrawn
//       +-------- waiting
//
// When a destination's bindings change, its producers withdraw their requests. Each request ends
// with its receipt, or with the certainty that it will never be stored. Only a copy of the second
// kind is routed again, so none is stored twice. New messages for the partition wait meanwhile, and
// `route_all` then takes all in their order. A message is never appended behind a later one that
// the partition may already hold (`PartitionQueue::reached`).

namespace weir::routing {
namespace {

/// Each batch is an entry in a log. A sender with this many partitions has few messages for each.
constexpr std::size_t kPartitionsBeforeGathering = 32;

}  // namespace

FilterIndex index_bindings(const wire::ClusterMap& map) {
  FilterIndex index;
  for (std::size_t i = 0; i < map.destinations.size(); ++i) {
    for (const std::string& filter : map.destinations[i].options.bindings) index.add(filter, i);
  }
  return index;
}

bool Sender::avoids(std::string_view topic, const std::vector<std::string>& destinations,
                    CatalogVersion bindings) const {
  const auto named = [&](FilterIndex::Target target) {
    return std::ranges::count(destinations, cluster_.map().destinations[target].options.name) > 0;
  };
  return mapped() && bindings_ == bindings && std::ranges::none_of(index_.match(topic), named);
}

bool Sender::Publish::has(CopyState::State state) const {
  return std::ranges::find(copies, state, &CopyState::state) != copies.end();
}

Sender::Sender(Environment environment, Cluster& cluster, Settings settings)
    : environment_(environment),
      cluster_(cluster),
      settings_(settings),
      fanout_(environment, cluster),
      retry_(environment),
      expiry_(environment.clock, [this] { expire(); }),
      resume_(environment.tasks, [this] { resume_queues(); }) {}

void Sender::publish(Message message, Completion<Acknowledgement> done,
                     std::optional<wire::Effect> effect, std::optional<Addressee> only) {
  const MonotonicTime now = environment_.clock.now();
  const auto added = publishes_.insert(
      publishes_.end(),
      {std::move(message), std::move(done), now + settings_.timeout, ++published_, effect});
  if (only) added->only = std::make_unique<Addressee>(std::move(*only));
  if (!admit(added)) return;
  if (!mapped()) {
    expiry_.add(added->deadline);
    return fetch_first_map();
  }
  if (fanning_out_since_ && !fanout_.worth_fanning_out(*fanning_out_since_))
    fanning_out_since_.reset();
  route(added);
  if (fanning_out_since_) return fan_out(added);
  if (!added->travels()) start_fanout();
}

bool Sender::admit(Handle publish) {
  const Result<void> valid =
      check_message(publish->message, mapped() ? cluster_.map().max_message_bytes
                                               : std::numeric_limits<std::size_t>::max());
  if (!valid) reject(publish, valid.error());
  return valid.has_value();
}

std::uint32_t Sender::spread(const Publish& publish, std::uint32_t partitions) {
  if (partitions == 1) return 0;
  const Message& message = publish.message;
  if (message.key) return partition_of(*message.key, partitions);
  // A repeat must meet its receipt. Other messages of one millisecond share a batch.
  if (publish.only) return partition_of(publish.only->id, partitions);
  if (message.id && !publish.effect) return partition_of(*message.id, partitions);
  const auto moment = publish.deadline.time_since_epoch() / std::chrono::milliseconds(1);
  const std::uint64_t number = publish.effect
                                   ? mix(publish.effect->index.value, publish.effect->send)
                                   : mix(0, static_cast<std::uint64_t>(moment));
  return static_cast<std::uint32_t>(number % partitions);
}

void Sender::route(Handle publish) {
  std::vector<CopyState>& copies = publish->copies;
  for (CopyState& copy : copies) {
    if (copy.state == CopyState::State::waiting) copy.state = CopyState::State::cancelled;
  }
  index_.match(publish->message.topic, matches_);
  for (const FilterIndex::Target target : matches_) {
    const wire::DestinationMap& destination = cluster_.map().destinations[target];
    if (publish->only && publish->only->destination != destination.options.name) continue;
    const PartitionId identity = destination.partitions.front().route.partition;
    auto copy = std::ranges::find(copies, identity, &CopyState::destination);
    if (copy == copies.end()) copy = copies.insert(copy, {identity});
    if (copy->state != CopyState::State::cancelled) continue;
    const auto partitions = static_cast<std::uint32_t>(destination.partitions.size());
    const std::uint32_t partition = destination.kind == wire::DestinationKind::stream
                                        ? choose_partition(publish->message, layout_of(destination))
                                        : spread(*publish, partitions);
    const bool withdrawn = std::holds_alternative<Refused>(copy->copy.outcome);
    copy->copy.destination = destination.options.name;
    copy->copy.partition = partition;
    if (partition >= partitions) {
      copy->copy.outcome =
          Refused{no_such_partition(destination.options.name, partition, partitions)};
      copy->state = CopyState::State::ended;
    } else if (PartitionQueue& queue = queue_of(destination, partition);
               queue.producer->withdrawing() || settling_.contains(queue.destination)) {
      copy->state = CopyState::State::waiting;
      expiry_.add(publish->deadline);
    } else if (publish->number > queue.reached) {
      hold_or_append({publish, static_cast<std::size_t>(copy - copies.begin())}, destination,
                     queue);
    } else if (withdrawn || publish->number > queue.confirmed) {
      copy->copy.outcome = Refused{
          {ErrorCode::unavailable, "the bindings changed, and a later message may be stored"}};
      copy->state = CopyState::State::ended;
    }
  }
}

void Sender::route_all() {
  // Every publish is routed before any callback runs. A callback may publish, and its message must
  // not overtake the older ones.
  for (auto next = publishes_.begin(); next != publishes_.end(); ++next) route(next);
  for (auto next = publishes_.begin(); next != publishes_.end();) conclude(next++);
}

Sender::PartitionQueue& Sender::queue_of(const wire::DestinationMap& destination,
                                         std::uint32_t partition) {
  const PartitionId id = destination.partitions[partition].route.partition;
  PartitionQueue& queue = queues_[id];
  queue.counts_ids = destination.options.receipt_capacity != 0;
  if (destination.kind == wire::DestinationKind::stream)
    queue.partitions = destination.options.partitions;
  if (queue.producer) return queue;
  queue.index = partition;
  queue.destination = destination.options.name;
  queue.rebound = destination.rebound;
  queue.producer = std::make_unique<Producer>(
      environment_, cluster_,
      Producer::Settings{id, destination.options.receipt_window, settings_.max_batches_in_flight,
                         [this, &queue](wire::Write& write) {
                           write.partitions = queue.partitions;
                           write.bindings = bindings_;
                           write.fanned_out = fanning_out_since_.has_value();
                         },
                         [this] { start_fanout(); },
                         [this] { return queues_.size() > kPartitionsBeforeGathering; }});
  return queue;
}

void Sender::append(BatchEntry entry, PartitionQueue& queue) {
  CopyState& copy = entry.publish->copies[entry.copy];
  // A partition gets its messages in the order of their publishes, and each message once.
  WEIR_ASSERT(entry.publish->number > queue.reached);
  WEIR_ASSERT(copy.state == CopyState::State::cancelled);
  copy.state = CopyState::State::appended;
  add_to_batch(entry, queue, /*looks_back=*/false);
}

void Sender::add_to_batch(BatchEntry entry, PartitionQueue& queue, bool looks_back) {
  const Publish& publish = *entry.publish;
  const Message& message = publish.message;
  // A message with an effect needs a receipt of its own, and so a batch of its own. So does one
  // with an id where ids are counted, or a batch might never fit. A batch's messages share one
  // deadline.
  const bool has_id = message.id && !publish.effect;
  const bool alone = publish.effect || publish.only || (has_id && queue.counts_ids);
  Producer::Request* batch = queue.producer->open_batch(publish.deadline, settings_.timeout);
  if (batch == nullptr || alone || batch->looks_back != looks_back ||
      ((has_id || batch->ids_in_run) && queue.entries->size() >= wire::kMaxMessagesWithIds) ||
      batch->command.size() >= settings_.max_batch_bytes ||
      batch->command.size() + encoded_bytes_at_most(message) > wire::kMaxBatchBytes) {
    queue.entries = std::make_shared<std::vector<BatchEntry>>();
    batch = &queue.producer->push(
        {{},
         publish.only      ? publish.only->id
         : has_id && alone ? message.id
                           : std::nullopt,
         publish.deadline,
         [this, partition = queue.producer->partition(), entries = queue.entries,
          ending = looks_back ? &Sender::complete_looks : &Sender::complete](
             const WriteOutcome& outcome) { (this->*ending)(partition, *entries, outcome); },
         publish.effect,
         /*ids_in_run=*/false,
         looks_back});
  }
  batch->ids_in_run = batch->ids_in_run || (has_id && !alone);
  Encoder{batch->command}(message);
  queue.entries->push_back(entry);
}

void Sender::complete(PartitionId partition, const std::vector<BatchEntry>& entries,
                      const WriteOutcome& outcome) {
  WEIR_ASSERT(!entries.empty());
  PartitionQueue& queue = queues_.at(partition);
  if (queue.producer->withdrawing()) resume_.request();
  Outcomes outcomes(outcome, queue.destination);
  CopyState::State state = CopyState::State::ended;
  if (const auto* refused = std::get_if<Refused>(&outcomes.of_batch())) {
    if (refused->error.code == ErrorCode::superseded) state = CopyState::State::waiting;
    if (cluster_.find(partition) == nullptr) state = CopyState::State::cancelled;
  } else {
    queue.reached = std::max(queue.reached, entries.back().publish->number);
    const auto* stored = std::get_if<Stored>(&outcomes.of_batch());
    if (stored != nullptr && !stored->replayed)
      queue.confirmed = std::max(queue.confirmed, entries.back().publish->number);
  }
  for (const BatchEntry& entry : entries) {
    CopyState& copy = entry.publish->copies[entry.copy];
    // Only the outcome of its batch moves a copy on from `appended`.
    WEIR_ASSERT(copy.state == CopyState::State::appended);
    copy.state = state;
    copy.copy.outcome = outcomes.next();
    state == CopyState::State::waiting ? expiry_.add(entry.publish->deadline)
                                       : conclude(entry.publish);
  }
}

void Sender::resume_queues() {
  bool resumed = false;
  for (auto& [partition, queue] : queues_) resumed = queue.producer->finish_withdrawal() || resumed;
  if (finish_settling() || resumed) route_all();
}

void Sender::start_fanout() {
  fanning_out_since_ = environment_.clock.now();
  // To keep the order, fan-out starts after the newest message that has already been fanned out.
  auto next = publishes_.end();
  while (next != publishes_.begin() && std::prev(next)->fanout == Fanout::not_yet) --next;
  for (; next != publishes_.end(); ++next) fan_out(next);
}

void Sender::fan_out(Handle publish) {
  // Subscribers get a message at most once.
  WEIR_ASSERT(publish->fanout == Fanout::not_yet);
  publish->fanout = Fanout::under_way;
  fanout_.push(publish->message, publish->deadline, [this, publish](const Result<void>& result) {
    WEIR_ASSERT(publish->fanout == Fanout::under_way);
    publish->fanout = result ? Fanout::taken : Fanout::failed;
    if (!result) publish->failure = result.error();
    conclude(publish);
  });
}

void Sender::conclude(Handle publish) {
  if (publish->fanout == Fanout::under_way || publish->travels()) return;
  // If no copy was stored, no node has confirmed that the bindings are current and that nobody
  // subscribes. Live fan-out settles both.
  const bool stored = std::ranges::any_of(publish->copies, [](const CopyState& copy) {
    return copy.state == CopyState::State::ended &&
           std::holds_alternative<Stored>(copy.copy.outcome);
  });
  if (!stored && publish->fanout == Fanout::not_yet && !closed_ &&
      (!publish->has(CopyState::State::ended) ||
       publish->deadline - environment_.clock.now() > settings_.timeout / 16)) {
    return start_fanout();
  }
  Acknowledgement acknowledgement;
  for (CopyState& copy : publish->copies) {
    if (copy.state == CopyState::State::ended)
      acknowledgement.copies.push_back(std::move(copy.copy));
  }
  const Completion<Acknowledgement> done = std::move(publish->done);
  const std::optional<Error> failure = std::move(publish->failure);
  if (publish->fanout == Fanout::failed) acknowledgement.live_failure = failure;
  publishes_.erase(publish);
  if (failure && acknowledgement.copies.empty()) return done(fail(*failure));
  done(std::move(acknowledgement));
}

void Sender::reject(Handle publish, Error why) {
  environment_.tasks.post(
      [done = std::move(publish->done), why = std::move(why)] { done(fail(why)); });
  publishes_.erase(publish);
}

void Sender::on_map() {
  const wire::ClusterMap& map = cluster_.map();
  for (auto& [partition, queue] : queues_) queue.producer->wake();
  if (map.bindings == bindings_) return;
  const bool first = !mapped();
  bindings_ = map.bindings;
  index_ = index_bindings(map);
  for (auto next = publishes_.begin(); first && next != publishes_.end();) admit(next++);
  std::vector<PartitionId> deleted;
  for (auto& [partition, queue] : queues_) {
    if (cluster_.find(partition) == nullptr) {
      deleted.push_back(partition);
      continue;
    }
    const wire::DestinationMap& destination = *cluster_.find(std::nullopt, queue.destination);
    if (std::exchange(queue.rebound, destination.rebound) == destination.rebound) continue;
    queue.producer->withdraw();
    if (!destination.earlier_partitions.empty()) settling_.insert(queue.destination);
  }
  finish_settling();
  route_all();
  for (const PartitionId partition : deleted) {
    queues_.at(partition).producer->abandon(
        {ErrorCode::not_found, "the destination has been deleted"});
  }
  for (const PartitionId partition : deleted) queues_.erase(partition);
}

void Sender::fetch_first_map() {
  if (mapped() || publishes_.empty() || std::exchange(fetching_, true)) return;
  cluster_.fetch_map(
      CatalogVersion(), /*fresh=*/false, lifetime_.guard([this](const Result<void>& result) {
        if (mapped()) return;
        if (!result) retry_.note(result.error());
        while (!result && result.error().code == ErrorCode::denied && !publishes_.empty()) {
          reject(publishes_.begin(), result.error());
        }
        retry_.back_off([this] {
          fetching_ = false;
          fetch_first_map();
        });
      }));
}

void Sender::expire() {
  const MonotonicTime now = environment_.clock.now();
  for (auto next = publishes_.begin(); next != publishes_.end();) {
    const auto publish = next++;
    if (mapped() && !publish->has(CopyState::State::waiting)) continue;
    if (publish->deadline > now) return expiry_.add(publish->deadline);
    if (mapped()) {
      give_up_waiting(publish, timed_out(failure_of(wire::StaleBindings{})));
    } else {
      reject(publish, retry_.timed_out());
    }
  }
}

void Sender::give_up_waiting(Handle publish, const Error& why) {
  for (CopyState& copy : publish->copies) {
    if (copy.state != CopyState::State::waiting) continue;
    copy.state = CopyState::State::ended;
    copy.copy.outcome = Refused{why};
  }
  conclude(publish);
}

void Sender::abandon(const Error& why) {
  closed_ = true;
  for (Publish& publish : publishes_) publish.failure = why;
  for (auto& [partition, queue] : queues_) queue.producer->abandon(why);
  fanout_.abandon(why);
  for (auto next = publishes_.begin(); next != publishes_.end();) give_up_waiting(next++, why);
}

}  // namespace weir::routing
