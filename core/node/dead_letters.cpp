#include "core/node/dead_letters.h"

#include <algorithm>
#include <string>
#include <utility>

#include "core/base/assert.h"
#include "core/routing/topics.h"

// Why each dead letter reaches each bound partition once, and in order.
//
//   queue's leader                        each member of a bound partition
//     | -- LettersOffered ----------------> |  its leader logs the letters
//     | <- LettersTaken: last applied ----- |
//     | logs `Buried` once all have them
//
// A letter's number is its place among the queue's parked messages, which is replicated state. So
// every leader of the queue gives a letter the same number, and its content decides its partition.
// A receiving partition stores the last number that it has taken from each queue together with the
// letters, and skips anything at or below that number. Offers may therefore be lost or repeated.
//
// The queue keeps a letter until every bound partition has applied it. Live subscribers get their
// copy just before that, with no such guarantee.

namespace weir::node {
namespace {

constexpr int kMaxTicksBetweenOffers = 16;
constexpr std::size_t kRoundBytes = std::size_t{1} << 20U;

constexpr std::string_view kDeadTopics = "$dead/";
constexpr std::string_view kTopicHeader = "weir-topic";
constexpr std::string_view kDeliveriesHeader = "weir-deliveries";

std::string dead_topic(const wire::DestinationName& queue) {
  return std::string(kDeadTopics) + queue.name;
}

/// The topic to which the message was published. A message that is already a dead letter has that
/// topic in a header.
std::string published_topic(const Message& message) {
  if (!message.topic.starts_with(kDeadTopics)) return message.topic;
  const auto found =
      std::find_if(message.headers.rbegin(), message.headers.rend(), [](const Header& header) {
        return header.name == kTopicHeader && header.value &&
               !header.value->starts_with(kDeadTopics);
      });
  return found != message.headers.rend() ? *found->value : message.topic;
}

/// A dead letter has each of the two headers once, however many queues it has passed through.
Message dead_letter_of(Message message, const std::string& topic, std::uint32_t deliveries) {
  std::string published = published_topic(message);
  std::erase_if(message.headers, [](const Header& header) {
    return header.name == kTopicHeader || header.name == kDeliveriesHeader;
  });
  message.headers.push_back({std::string(kTopicHeader), std::move(published)});
  message.headers.push_back({std::string(kDeliveriesHeader), std::to_string(deliveries)});
  message.topic = topic;
  return message;
}

const queue::Queue* with_letters(const partition::Replica* replica) {
  if (replica == nullptr || !replica->leads() || replica->ownership().frozen) return nullptr;
  const auto* queue = dynamic_cast<const queue::Queue*>(&replica->machine());
  return queue != nullptr && !queue->ledger().state().parked.empty() ? queue : nullptr;
}

}  // namespace

void DeadLetters::tick() {
  std::erase_if(rounds_, [this](const auto& round) {
    return with_letters(replicas_.find(round.first)) == nullptr;
  });
  if (!view_.fresh()) return;
  for (const auto& [group, replica] : replicas_.all()) {
    if (const queue::Queue* queue = with_letters(replica.get())) advance(*replica, *queue);
  }
}

std::vector<const catalog::Destination*> DeadLetters::bound_to(
    const wire::DestinationName& queue) const {
  const std::string topic = dead_topic(queue);
  std::vector<const catalog::Destination*> bound;
  const auto covers = [&topic](const std::string& filter) {
    return routing::covers(filter, topic);
  };
  for (const auto& [name, destination] :
       catalog::destinations_in(*view_.catalog(), queue.namespace_name)) {
    // A queue that took its own dead letters would never be rid of them.
    if (name != queue && std::ranges::any_of(destination.options.bindings, covers)) {
      bound.push_back(&destination);
    }
  }
  return bound;
}

void DeadLetters::advance(partition::Replica& replica, const queue::Queue& queue) {
  const catalog::Owner* owner = view_.owner_of(replica.partition());
  if (std::exchange(bindings_, view_.catalog()->bindings) != view_.catalog()->bindings)
    unbound_.clear();
  if (owner == nullptr || unbound_.contains(replica.partition())) return;
  const std::vector<const catalog::Destination*> bound = bound_to(*owner->name);
  std::unique_ptr<Round>& round = rounds_[replica.group()];
  const stream::LetterNumber gone = queue.ledger().state().letters_gone;
  if (round && (round->after != gone || (bound.empty() && !round->complete))) round.reset();
  if (!round && bound.empty()) {
    unbound_.insert(replica.partition());
    rounds_.erase(replica.group());
    return;
  }
  if (!round) {
    round = std::make_unique<Round>();
    round->after = gone;
    round->topic = dead_topic(*owner->name);
    return read(replica, queue, *round);
  }
  if (!round->read) return;
  // A round holds the queue's first parked messages, and is dropped once any of them has left.
  WEIR_ASSERT(round->after == gone && !round->letters.empty());
  std::map<PartitionId, Recipient> recipients = lacking(*round, replica.partition(), bound);
  if (recipients.empty() && !std::exchange(round->complete, true)) {
    std::string run;
    for (const Message& letter : round->letters) Encoder{run}(letter);
    events_.fan_out(
        {owner->name->namespace_name, publisher_, ++live_sequence_, Bytes(std::move(run))});
  }
  if (round->complete) {
    const stream::StoreCommand command = stream::Buried{round->after + round->letters.size()};
    return replica.propose(partition::InternalCommand{encode(command)});
  }
  if (context_.now() < round->next_offer) return;
  // Offers back off, since a destination may be full or unreachable for long.
  round->next_offer =
      context_.now() + context_.tick * std::min(round->offers++ / 2, kMaxTicksBetweenOffers);
  for (auto& [id, recipient] : recipients) {
    const catalog::Placement& group = recipient.partition->owner;
    for (const Member& member : group.members) {
      events_.send(member.node, LettersOffered{replica.group(), group.group, recipient.letters});
    }
  }
}

void DeadLetters::read(const partition::Replica& replica, const queue::Queue& queue, Round& round) {
  const queue::Ledger::State& state = queue.ledger().state();
  WEIR_ASSERT(!round.read && round.after == state.letters_gone);
  std::vector<Offset> offsets;
  std::vector<std::uint32_t> deliveries;
  const std::size_t most = std::min(state.parked.size(), wire::kMaxMessagesInALiveBatch);
  for (std::size_t i = round.letters.size(); i < most; ++i) {
    if (!offsets.empty() && state.parked[i] < offsets.back()) break;
    offsets.push_back(state.parked[i]);
    deliveries.push_back(state.rows.at(state.parked[i]).deliveries);
  }
  round.read = offsets.empty() || round.bytes >= kRoundBytes;
  if (round.read) return resume(replica.group());
  queue.pick(std::move(offsets),
             round.lifetime.guard([this, &round, deliveries, group = replica.group()](
                                      const Result<std::vector<wire::Batch>>& picked) {
               const partition::Replica* still = replicas_.find(group);
               const queue::Queue* now = with_letters(still);
               if (!picked || picked->empty() || now == nullptr ||
                   now->ledger().state().letters_gone != round.after) {
                 rounds_.erase(group);
                 return;
               }
               for (std::size_t i = 0; i < picked->size(); ++i) {
                 const Bytes& message = (*picked)[i].messages;
                 round.bytes += message.size();
                 round.letters.push_back(
                     dead_letter_of(decode<Message>(message).value(), round.topic, deliveries[i]));
               }
               read(*still, *now, round);
             }));
}

std::map<PartitionId, DeadLetters::Recipient> DeadLetters::lacking(
    const Round& round, PartitionId source, const std::vector<const catalog::Destination*>& bound) {
  std::map<PartitionId, Recipient> recipients;
  stream::LetterNumber number = round.after;
  for (const Message& letter : round.letters) {
    ++number;
    const Bytes encoded = encode(letter);
    for (const catalog::Destination* destination : bound) {
      const catalog::Partition& partition =
          destination
              ->partitions[routing::choose_partition(letter, destination->options.partitions)];
      const auto taken = round.taken.find(partition.id);
      if (taken != round.taken.end() && taken->second >= number) continue;
      recipients.try_emplace(partition.id, Recipient{&partition, {source, {}}})
          .first->second.letters.letters.emplace_back(number, encoded);
    }
  }
  return recipients;
}

void DeadLetters::on_offered(NodeId from, const LettersOffered& offered) {
  partition::Replica* replica = replicas_.find(offered.to);
  const auto* store = replica ? dynamic_cast<const stream::Store*>(&replica->machine()) : nullptr;
  if (store == nullptr || offered.letters.letters.empty()) return;
  const stream::LetterNumber last = store->last_letter_from(offered.letters.source);
  events_.send(from, LettersTaken{offered.from, replica->partition(), last});
  if (last < offered.letters.letters.back().first && store->room() > 0 &&
      !replica->ownership().frozen && !replica->full_member()) {
    replica->propose(partition::InternalCommand{encode(stream::StoreCommand(offered.letters))});
  }
}

void DeadLetters::on_taken(const LettersTaken& taken) {
  const auto round = rounds_.find(taken.queue);
  if (round == rounds_.end()) return;
  stream::LetterNumber& known = round->second->taken[taken.partition];
  if (taken.last <= std::max(known, round->second->after)) return;
  known = taken.last;
  resume(taken.queue);
}

void DeadLetters::resume(GroupId group) {
  partition::Replica* replica = replicas_.find(group);
  const queue::Queue* queue = with_letters(replica);
  if (queue != nullptr && view_.fresh()) advance(*replica, *queue);
}

}  // namespace weir::node
