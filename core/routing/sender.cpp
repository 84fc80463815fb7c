#include "core/routing/sender.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "core/routing/topics.h"
#include "core/wire/stream.h"

namespace weir::routing {
namespace {

/// What became of a batch: the outcome of its first message, which the next `count` - 1 share.
struct Landing {
  Outcome outcome;
  std::uint64_t count = std::numeric_limits<std::uint64_t>::max();
};

Landing landing_of(const WriteOutcome& outcome) {
  if (const auto* refused = std::get_if<Refused>(&outcome)) return {*refused};
  if (const auto* unknown = std::get_if<Unknown>(&outcome)) return {*unknown};
  const auto& written = std::get<wire::Written>(outcome);
  if (const auto* rejection = std::get_if<Error>(&written.receipt.result)) {
    return {Refused{*rejection}};
  }
  Landing landing{Stored{Offset(), written.receipt.epoch, written.replayed}};
  const Bytes result(std::get<std::string>(written.receipt.result));
  Decoder decoder(result);
  decoder(std::get<Stored>(landing.outcome).offset, landing.count);
  if (!result.empty() && !decoder.failed()) return landing;
  return {Unknown{{ErrorCode::protocol, "the receipt holds no offset"}}};
}

}  // namespace

FilterIndex index_bindings(const wire::ClusterMap& map) {
  FilterIndex index;
  for (std::size_t i = 0; i < map.destinations.size(); ++i) {
    for (const std::string& filter : map.destinations[i].options.bindings) index.add(filter, i);
  }
  return index;
}

bool Sender::Publish::has(Leg::State state) const {
  return std::ranges::find(legs, state, &Leg::state) != legs.end();
}

Sender::Sender(Environment environment, Cluster& cluster, Settings settings)
    : environment_(environment),
      cluster_(cluster),
      settings_(settings),
      feeder_(environment, cluster),
      pause_(environment.clock),
      expiry_(environment.clock),
      resume_(environment.tasks, [this] { resume_lanes(); }) {}

void Sender::publish(Message message, Completion<Acknowledgement> done,
                     std::optional<wire::Effect> effect) {
  const MonotonicTime now = environment_.clock.now();
  if (spares_.empty()) spares_.emplace_back();
  const auto added = spares_.begin();
  publishes_.splice(publishes_.end(), spares_, added);
  added->message = std::move(message);
  added->done = std::move(done);
  added->deadline = now + settings_.timeout;
  added->number = ++published_;
  added->effect = effect;
  if (!admit(added)) return;
  if (!mapped()) {
    watch_deadline(added->deadline);
    return fetch_first_map();
  }
  if (feeding_since_ && !feeder_.worth_feeding(*feeding_since_)) feeding_since_.reset();
  route(added);
  if (feeding_since_) return feed(added);
  if (!added->travels()) start_feeding();
}

bool Sender::admit(Handle publish) {
  const Result<void> valid =
      check_message(publish->message, mapped() ? cluster_.map().max_message_bytes
                                               : std::numeric_limits<std::size_t>::max());
  if (!valid) reject(publish, valid.error());
  return valid.has_value();
}

const std::vector<FilterIndex::Target>& Sender::match(const std::string& topic) {
  if (cached_topic_ != topic) {
    cached_topic_ = topic;
    index_.match(topic, cached_matches_);
  }
  return cached_matches_;
}

void Sender::route(Handle publish) {
  std::vector<Leg>& legs = publish->legs;
  for (Leg& leg : legs) {
    if (leg.state == Leg::State::waiting) leg.state = Leg::State::cancelled;
  }
  for (const FilterIndex::Target target : match(publish->message.topic)) {
    const wire::DestinationMap& destination = cluster_.map().destinations[target];
    const PartitionId identity = destination.partitions.front().route.partition;
    auto leg = std::ranges::find(legs, identity, &Leg::destination);
    if (leg == legs.end()) leg = legs.insert(leg, {identity});
    if (leg->state != Leg::State::cancelled) continue;
    const auto partitions = static_cast<std::uint32_t>(destination.partitions.size());
    const std::uint32_t partition = destination.kind == wire::DestinationKind::stream
                                        ? choose_partition(publish->message, partitions)
                                        : 0;
    const bool withdrawn = std::holds_alternative<Refused>(leg->copy.outcome);
    leg->copy.destination = destination.options.name;
    leg->copy.partition = partition;
    if (partition >= partitions) {
      leg->copy.outcome =
          Refused{no_such_partition(destination.options.name, partition, partitions)};
      leg->state = Leg::State::ended;
    } else if (Lane& lane = lane_of(destination, partition); lane.outbox->withdrawing()) {
      leg->state = Leg::State::waiting;
      watch_deadline(publish->deadline);
    } else if (publish->number > lane.reached) {
      board({publish, static_cast<std::size_t>(leg - legs.begin())}, lane);
    } else if (withdrawn) {
      leg->copy.outcome = Refused{
          {ErrorCode::unavailable, "the bindings changed, and a later message may be stored"}};
      leg->state = Leg::State::ended;
    }
  }
}

void Sender::route_all() {
  // No callback runs until all have their places, or its publish could get in before them.
  for (auto next = publishes_.begin(); next != publishes_.end(); ++next) route(next);
  for (auto next = publishes_.begin(); next != publishes_.end();) conclude(next++);
}

Sender::Lane& Sender::lane_of(const wire::DestinationMap& destination, std::uint32_t partition) {
  const PartitionId id = destination.partitions[partition].route.partition;
  Lane& lane = lanes_[id];
  if (lane.outbox) return lane;
  lane.destination = destination.options.name;
  lane.rebound = destination.rebound;
  lane.outbox = std::make_unique<Outbox>(
      environment_, cluster_,
      Outbox::Settings{id, destination.options.receipt_window, settings_.max_batches_in_flight,
                       [this](wire::Write& write) {
                         write.bindings = bindings_;
                         write.fed = feeding_since_.has_value();
                       },
                       [this] { start_feeding(); }});
  return lane;
}

void Sender::board(Rider rider, Lane& lane) {
  Publish& publish = *rider.publish;
  const Message& message = publish.message;
  // An id or an effect has a receipt of its own, so it travels alone. A batch has one deadline.
  Outbox::Request* batch = lane.outbox->last_unsent();
  if (batch == nullptr || batch->id || message.id || batch->effect || publish.effect ||
      batch->command.size() >= settings_.max_batch_bytes ||
      batch->command.size() + encoded_bytes_at_most(message) > wire::kMaxBatchBytes ||
      publish.deadline < batch->deadline ||
      publish.deadline - batch->deadline > settings_.timeout / 16) {
    const std::size_t riders_before = lane.riders ? lane.riders->size() : 0;
    lane.riders = std::make_shared<std::vector<Rider>>();
    lane.riders->reserve(riders_before);
    batch =
        &lane.outbox->push({{},
                            publish.effect ? std::nullopt : message.id,
                            publish.deadline,
                            [this, partition = lane.outbox->partition(), riders = lane.riders](
                                const WriteOutcome& outcome) { land(partition, *riders, outcome); },
                            publish.effect});
    if (riders_before > 1)
      batch->command.reserve(std::min(lane.batch_bytes, settings_.max_batch_bytes));
  }
  Encoder{batch->command}(message);
  lane.batch_bytes = batch->command.size();
  lane.riders->push_back(rider);
  publish.legs[rider.leg].state = Leg::State::boarded;
}

void Sender::land(PartitionId partition, const std::vector<Rider>& riders,
                  const WriteOutcome& outcome) {
  Lane& lane = lanes_.at(partition);
  if (lane.outbox->withdrawing()) resume_.request();
  Landing landing = landing_of(outcome);
  Leg::State state = Leg::State::ended;
  if (const auto* refused = std::get_if<Refused>(&landing.outcome)) {
    if (refused->error.code == ErrorCode::superseded) state = Leg::State::waiting;
    if (cluster_.find(partition) == nullptr) state = Leg::State::cancelled;
  } else {
    lane.reached = std::max(lane.reached, riders.back().publish->number);
  }
  for (const Rider& rider : riders) {
    if (landing.count-- == 0) {
      landing = {Refused{{ErrorCode::overloaded,
                          fmt::format("the queue '{}' is full (max-messages)", lane.destination)}}};
    }
    Leg& leg = rider.publish->legs[rider.leg];
    leg.state = state;
    leg.copy.outcome = landing.outcome;
    if (auto* stored = std::get_if<Stored>(&landing.outcome)) ++stored->offset;
    state == Leg::State::waiting ? watch_deadline(rider.publish->deadline)
                                 : conclude(rider.publish);
  }
}

void Sender::resume_lanes() {
  bool resumed = false;
  for (auto& [partition, lane] : lanes_) resumed = lane.outbox->finish_withdrawal() || resumed;
  if (resumed) route_all();
}

void Sender::start_feeding() {
  feeding_since_ = environment_.clock.now();
  // Once a message is fed, none before it can be.
  auto next = publishes_.end();
  while (next != publishes_.begin() && std::prev(next)->feeding == Feeding::not_yet) --next;
  for (; next != publishes_.end(); ++next) feed(next);
}

void Sender::feed(Handle publish) {
  publish->feeding = Feeding::under_way;
  feeder_.push(publish->message, publish->deadline, [this, publish](const Result<void>& result) {
    publish->feeding = Feeding::over;
    if (!result) publish->failure = result.error();
    conclude(publish);
  });
}

void Sender::conclude(Handle publish) {
  if (publish->feeding == Feeding::under_way || publish->travels()) return;
  // Unless a node has stored a copy, none has said that the bindings hold and nobody subscribes.
  const bool stored = std::ranges::any_of(publish->legs, [](const Leg& leg) {
    return leg.state == Leg::State::ended && std::holds_alternative<Stored>(leg.copy.outcome);
  });
  if (!stored && publish->feeding == Feeding::not_yet && !closed_ &&
      (!publish->has(Leg::State::ended) ||
       publish->deadline - environment_.clock.now() > settings_.timeout / 16)) {
    return start_feeding();
  }
  Acknowledgement acknowledgement;
  for (Leg& leg : publish->legs) {
    if (leg.state == Leg::State::ended) acknowledgement.copies.push_back(std::move(leg.copy));
  }
  const Completion<Acknowledgement> done = std::move(publish->done);
  const std::optional<Error> failure = std::move(publish->failure);
  forget(publish);
  failure&& acknowledgement.copies.empty() ? done(fail(*failure))
                                           : done(std::move(acknowledgement));
}

void Sender::reject(Handle publish, Error why) {
  environment_.tasks.post(
      [done = std::move(publish->done), why = std::move(why)] { done(fail(why)); });
  forget(publish);
}

void Sender::forget(Handle publish) {
  publish->message = {};
  publish->done = nullptr;
  publish->legs.clear();
  publish->feeding = Feeding::not_yet;
  publish->failure.reset();
  spares_.splice(spares_.begin(), publishes_, publish);
  constexpr std::size_t kMaxSpares = 64;
  if (spares_.size() > kMaxSpares) spares_.pop_back();
}

void Sender::on_map() {
  const wire::ClusterMap& map = cluster_.map();
  for (auto& [partition, lane] : lanes_) lane.outbox->wake();
  if (map.bindings == bindings_) return;
  const bool first = !mapped();
  bindings_ = map.bindings;
  index_ = index_bindings(map);
  cached_topic_.reset();
  for (auto next = publishes_.begin(); first && next != publishes_.end();) admit(next++);
  std::vector<PartitionId> deleted;
  for (auto& [partition, lane] : lanes_) {
    if (cluster_.find(partition) == nullptr) {
      deleted.push_back(partition);
    } else if (const CatalogVersion rebound =
                   cluster_.find(std::nullopt, lane.destination)->rebound;
               std::exchange(lane.rebound, rebound) != rebound) {
      lane.outbox->withdraw();
    }
  }
  route_all();
  for (const PartitionId partition : deleted) {
    lanes_.at(partition).outbox->abandon(
        {ErrorCode::not_found, "the destination has been deleted"});
    lanes_.erase(partition);
  }
}

void Sender::fetch_first_map() {
  if (mapped() || publishes_.empty() || std::exchange(fetching_, true)) return;
  cluster_.fetch_map(
      CatalogVersion(), /*fresh=*/false, lifetime_.guard([this](const Result<void>& result) {
        if (mapped()) return;
        if (!result) last_failure_ = result.error();
        while (!result && result.error().code == ErrorCode::denied && !publishes_.empty()) {
          reject(publishes_.begin(), result.error());
        }
        pause_.set(backoff_.next(environment_.random), [this] {
          fetching_ = false;
          fetch_first_map();
        });
      }));
}

void Sender::watch_deadline(MonotonicTime deadline) {
  if (expiry_.armed() && next_deadline_ <= deadline) return;
  next_deadline_ = deadline;
  expiry_.set(std::max(deadline - environment_.clock.now(), Duration()), [this] { expire(); });
}

void Sender::expire() {
  const MonotonicTime now = environment_.clock.now();
  for (auto next = publishes_.begin(); next != publishes_.end();) {
    const auto publish = next++;
    if (mapped() && !publish->has(Leg::State::waiting)) continue;
    if (publish->deadline > now) return watch_deadline(publish->deadline);
    if (mapped()) {
      give_up_waiting(publish, timed_out(failure_of(wire::StaleBindings{})));
    } else {
      reject(publish, timed_out(last_failure_));
    }
  }
}

void Sender::give_up_waiting(Handle publish, const Error& why) {
  for (Leg& leg : publish->legs) {
    if (leg.state != Leg::State::waiting) continue;
    leg.state = Leg::State::ended;
    leg.copy.outcome = Refused{why};
  }
  conclude(publish);
}

void Sender::abandon(const Error& why) {
  closed_ = true;
  for (Publish& publish : publishes_) publish.failure = why;
  for (auto& [partition, lane] : lanes_) lane.outbox->abandon(why);
  feeder_.abandon(why);
  for (auto next = publishes_.begin(); next != publishes_.end();) give_up_waiting(next++, why);
}

}  // namespace weir::routing
