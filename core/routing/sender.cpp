#include "core/routing/sender.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/routing/topics.h"
#include "core/wire/stream.h"

namespace weir::routing {
namespace {

/// More than the encoding adds to a message, and to each of its headers.
constexpr std::size_t kEncodingBytes = 24;

Outcome outcome_of(const WriteOutcome& outcome) {
  if (const auto* refused = std::get_if<Refused>(&outcome)) return *refused;
  if (const auto* unknown = std::get_if<Unknown>(&outcome)) return *unknown;
  const auto& written = std::get<wire::Written>(outcome);
  if (const auto* rejection = std::get_if<Error>(&written.receipt.result)) {
    return Refused{*rejection};
  }
  const auto first = decode<Offset>(Bytes(std::get<std::string>(written.receipt.result)));
  if (!first) return Unknown{{ErrorCode::protocol, "the receipt holds no offset"}};
  return Stored{*first, written.receipt.epoch, written.replayed};
}

}  // namespace

Sender::Sender(Environment environment, Cluster& cluster, Settings settings)
    : environment_(environment),
      cluster_(cluster),
      settings_(settings),
      pause_(environment.clock),
      held_expiry_(environment.clock) {}

void Sender::publish(Message message, Completion<Acknowledgement> done) {
  const MonotonicTime deadline = environment_.clock.now() + settings_.timeout;
  route(
      publishes_.insert(publishes_.end(), Publish{std::move(message), std::move(done), deadline}));
}

const std::vector<FilterIndex::Target>& Sender::match(const std::string& topic) {
  if (cached_topic_ != topic) {
    cached_topic_ = topic;
    cached_matches_ = index_.match(topic);
  }
  return cached_matches_;
}

void Sender::route(Handle publish) {
  const wire::ClusterMap& map = cluster_.map();
  std::vector<Copy>& copies = publish->acknowledgement.copies;
  if (copies.empty()) {
    const bool limit_known = map.version != CatalogVersion();
    const Result<void> valid =
        check_message(publish->message, limit_known ? map.max_message_bytes
                                                    : std::numeric_limits<std::size_t>::max());
    if (!valid) return reject(publish, valid.error());
  }
  for (const FilterIndex::Target target : match(publish->message.topic)) {
    const wire::DestinationMap& stream = map.destinations[target];
    if (stream.created <= publish->matched_under) continue;
    const auto partitions = static_cast<std::uint32_t>(stream.partitions.size());
    const std::uint32_t partition = choose_partition(publish->message, partitions);
    copies.push_back({stream.options.name, partition, Stored{}});
    if (partition < partitions) {
      board({publish, copies.size() - 1}, stream);
    } else {
      copies.back().outcome =
          Refused{no_such_partition(stream.options.name, partition, partitions)};
    }
  }
  publish->matched_under = bindings_;
  if (publish->open_copies > 0) {
    publish->round = 0;
  } else if (publish->round == 0) {
    publish->round = rounds_begun_ + 1;
    watch_held(publish->deadline);
    confirm_bindings();
  }
}

void Sender::board(Rider rider, const wire::DestinationMap& stream) {
  Publish& publish = *rider.publish;
  const Message& message = publish.message;
  const PartitionId partition =
      stream.partitions[publish.acknowledgement.copies[rider.copy].partition].route.partition;
  Lane& lane = lanes_[partition];
  if (!lane.outbox) {
    lane.outbox = std::make_unique<Outbox>(
        environment_, cluster_,
        Outbox::Settings{partition, stream.options.receipt_window, settings_.max_batches_in_flight,
                         /*bound=*/true});
  }
  // An id has a receipt of its own, so its message travels alone. A batch has one deadline.
  const std::size_t bytes =
      message_bytes(message) + message.topic.size() + kEncodingBytes * (1 + message.headers.size());
  Outbox::Request* batch = lane.outbox->last_unsent();
  if (batch == nullptr || batch->id || message.id ||
      batch->command.size() >= settings_.max_batch_bytes ||
      batch->command.size() + bytes > wire::kMaxBatchBytes || publish.deadline < batch->deadline ||
      publish.deadline - batch->deadline > settings_.timeout / 16) {
    lane.riders = std::make_shared<std::vector<Rider>>();
    batch = &lane.outbox->push(
        {{},
         message.id,
         publish.deadline,
         [this, partition, riders = lane.riders](const WriteOutcome& outcome) {
           land(*riders, outcome, /*deleted=*/cluster_.find(partition) == nullptr);
         }});
  }
  Encoder{batch->command}(message);
  lane.riders->push_back(rider);
  ++publish.open_copies;
}

void Sender::land(const std::vector<Rider>& riders, const WriteOutcome& outcome, bool deleted) {
  Outcome next = outcome_of(outcome);
  for (const Rider& rider : riders) {
    Publish& publish = *rider.publish;
    publish.acknowledgement.copies[rider.copy].outcome = next;
    if (auto* stored = std::get_if<Stored>(&next)) ++stored->offset;
    if (deleted && std::holds_alternative<Refused>(next)) publish.void_copies.push_back(rider.copy);
    if (--publish.open_copies == 0) finish(rider.publish);
  }
}

void Sender::finish(Handle publish) {
  Acknowledgement acknowledgement = std::move(publish->acknowledgement);
  std::ranges::sort(publish->void_copies, std::greater());
  for (const std::size_t copy : publish->void_copies) {
    acknowledgement.copies.erase(acknowledgement.copies.begin() +
                                 static_cast<std::ptrdiff_t>(copy));
  }
  const Completion<Acknowledgement> done = std::move(publish->done);
  publishes_.erase(publish);
  done(std::move(acknowledgement));
}

void Sender::reject(Handle publish, Error why) {
  environment_.tasks.post(
      [done = std::move(publish->done), why = std::move(why)] { done(fail(why)); });
  publishes_.erase(publish);
}

void Sender::on_map() {
  const wire::ClusterMap& map = cluster_.map();
  if (map.bindings != bindings_) {
    bindings_ = map.bindings;
    index_ = FilterIndex();
    cached_topic_.reset();
    for (std::size_t i = 0; i < map.destinations.size(); ++i) {
      for (const std::string& filter : map.destinations[i].options.bindings) index_.add(filter, i);
    }
    for (auto next = publishes_.begin(); next != publishes_.end();) route(next++);
  }
  for (auto lane = lanes_.begin(); lane != lanes_.end();) {
    if (cluster_.find(lane->first) != nullptr) {
      (lane++)->second.outbox->wake();
    } else {
      lane->second.outbox->abandon({ErrorCode::not_found, "the stream has been deleted"});
      lane = lanes_.erase(lane);
    }
  }
}

void Sender::confirm_bindings() {
  if (std::exchange(confirming_, true)) return;
  cluster_.fetch_map(CatalogVersion(), /*fresh=*/true,
                     lifetime_.guard([this, round = ++rounds_begun_](const Result<void>& result) {
                       if (result) {
                         confirming_ = false;
                         last_failure_.reset();
                         backoff_.reset();
                         return release_held(round);
                       }
                       last_failure_ = result.error();
                       if (last_failure_->code == ErrorCode::denied) {
                         confirming_ = false;
                         return refuse_held(result.error());
                       }
                       pause_.set(backoff_.next(environment_.random), [this] {
                         confirming_ = false;
                         release_held(0);
                       });
                     }));
}

void Sender::watch_held(MonotonicTime deadline) {
  if (held_expiry_.armed()) return;
  held_expiry_.set(std::max(deadline - environment_.clock.now(), Duration()),
                   [this] { release_held(0); });
}

void Sender::release_held(std::uint64_t confirmed_round) {
  held_expiry_.cancel();
  const MonotonicTime now = environment_.clock.now();
  std::vector<Handle> confirmed;
  for (auto next = publishes_.begin(); next != publishes_.end();) {
    const auto publish = next++;
    if (publish->round == 0) continue;
    if (publish->round <= confirmed_round) {
      confirmed.push_back(publish);
    } else if (publish->deadline <= now) {
      reject(publish, timed_out(last_failure_));
    } else {
      watch_held(publish->deadline);
      confirm_bindings();
    }
  }
  for (const Handle publish : confirmed) finish(publish);
}

void Sender::refuse_held(const Error& why) {
  for (auto next = publishes_.begin(); next != publishes_.end();) {
    if (const auto publish = next++; publish->round != 0) reject(publish, why);
  }
}

void Sender::abandon(const Error& why) {
  for (auto& [partition, lane] : lanes_) lane.outbox->abandon(why);
  for (Publish& held : std::exchange(publishes_, {})) held.done(fail(why));
}

}  // namespace weir::routing
