#include "core/node/live/interests.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/base/assert.h"
#include "core/routing/topics.h"
#include "core/wire/stream.h"

namespace weir::node {
namespace {

/// The topic is a message's first field.
struct TopicView {
  std::string_view topic;
  void serialize(auto& archive) { archive(topic); }
};

}  // namespace

void Interests::insert(NodeId node, const Interest& interest) {
  if (!routing::check_subscription(interest.filters, interest.share)) return;
  const auto [entry, added] = entries_.try_emplace(interest.id, Entry{interest, node});
  if (!added) return;
  Namespace& space = namespaces_[interest.namespace_name];
  for (const std::string& filter : interest.filters) space.index.add(filter, interest.id.value);
  if (!interest.share.empty()) {
    entry->second.group = &space.groups[interest.share];
    ++entry->second.group->members;
  }
  sources_[node].all.insert(interest.id);
  sources_[node].sum += interest.id.value;
}

void Interests::erase(NodeId node, SubscriptionId id) {
  if (sources_[node].all.erase(id) == 0) return;
  sources_[node].sum -= id.value;
  const Entry entry = std::move(entries_.extract(id).mapped());
  const auto space = namespaces_.find(entry.interest.namespace_name);
  // A namespace and a shared group last as long as any of their subscriptions.
  WEIR_ASSERT(space != namespaces_.end());
  WEIR_ASSERT(entry.group == nullptr || entry.group->members > 0);
  for (const std::string& filter : entry.interest.filters)
    space->second.index.remove(filter, id.value);
  if (entry.group != nullptr && --entry.group->members == 0) {
    space->second.groups.erase(entry.interest.share);
  }
  if (space->second.index.empty()) namespaces_.erase(space);
}

void Interests::erase_all(NodeId node) {
  for (const auto& all = sources_[node].all; !all.empty();) erase(node, *all.begin());
}

void Interests::broadcast(InterestNews news) {
  news.sum = sources_[config_.id].sum;
  for (const NodeId node : peers_.all()) peers_.send(node, news);
}

void Interests::add(const Interest& interest) {
  insert(config_.id, interest);
  broadcast({.added = {interest}});
}

void Interests::remove(SubscriptionId id) {
  erase(config_.id, id);
  broadcast({.removed = {id}});
}

void Interests::send_whole(NodeId to) {
  const Source& own = sources_[config_.id];
  InterestNews news{.whole = true, .sum = own.sum};
  for (const SubscriptionId id : own.all) news.added.push_back(entries_.at(id).interest);
  peers_.send(to, std::move(news));
}

void Interests::on_news(NodeId from, const InterestNews& news) {
  if (news.whole) erase_all(from);
  InterestReply reply;
  for (const SubscriptionId id : news.removed) erase(from, id);
  for (const Interest& interest : news.added) {
    insert(from, interest);
    reply.added.push_back(interest.id);
  }
  Source& source = sources_[from];
  source.heard = clock_.now();
  // A complaint over a link that is down would be lost, and would put off the next.
  reply.lost =
      source.sum != news.sum && source.heard >= source.next_complaint && peers_.reaches(from);
  if (reply.lost) source.next_complaint = source.heard + config_.tuning.link_timeout / 4;
  tracer_.probe(Probe::interests_resent, reply.lost);
  if (reply.lost || !reply.added.empty()) peers_.send(from, std::move(reply));
}

void Interests::tick() {
  for (auto next = sources_.begin(); next != sources_.end();) {
    const auto source = next++;
    if (source->first == config_.id) {
      if (!source->second.all.empty()) broadcast({});
    } else if (clock_.now() - source->second.heard > config_.tuning.link_timeout) {
      erase_all(source->first);
      sources_.erase(source);
    }
  }
}

bool Interests::wanted(const std::string& namespace_name, const Bytes& run) const {
  const auto space = namespaces_.find(namespace_name);
  if (space == namespaces_.end()) return false;
  std::vector<routing::FilterIndex::Target> found;
  std::string_view last;
  for (Decoder decoder(run); found.empty() && !decoder.at_end();) {
    TopicView message;
    decoder(message);
    // The run has not been checked yet.
    if (std::exchange(last, message.topic) != message.topic &&
        routing::check_topic(message.topic)) {
      space->second.index.match(message.topic, found);
    }
  }
  return !found.empty();
}

bool Interests::wants(const std::string& namespace_name, std::string_view topic) const {
  const auto space = namespaces_.find(namespace_name);
  return space != namespaces_.end() && !space->second.index.match(topic).empty();
}

std::vector<const Interests::Entry*> Interests::candidates(const Namespace& space,
                                                           std::string_view topic) const {
  std::vector<const Entry*> found;
  for (const routing::FilterIndex::Target target : space.index.match(topic)) {
    const Entry& entry = entries_.at(SubscriptionId(target));
    if (entry.node == config_.id || peers_.reaches(entry.node)) found.push_back(&entry);
  }
  std::ranges::sort(found, {}, [](const Entry* entry) {
    return std::tie(entry->interest.share, entry->interest.id);
  });
  return found;
}

std::map<NodeId, LiveMessages> Interests::distribute(const wire::LiveBatch& batch,
                                                     const std::vector<std::uint32_t>& skipped) {
  std::map<NodeId, LiveMessages> parts;
  const auto space = namespaces_.find(batch.namespace_name);
  if (space == namespaces_.end()) return parts;
  std::vector<const Entry*> matching;
  std::string_view last;
  Decoder decoder(batch.messages);
  for (std::uint32_t place = 0, begin = 0, end = 0; !decoder.at_end(); ++place, begin = end) {
    end = static_cast<std::uint32_t>(wire::end_of_message(batch.messages.view(), begin));
    TopicView message;
    decoder(message);
    if (std::ranges::binary_search(skipped, place)) continue;
    if (std::exchange(last, message.topic) != message.topic) {
      matching = candidates(space->second, message.topic);
    }
    for (std::size_t first = 0, count = 0; first < matching.size(); first += count) {
      Group* group = matching[first]->group;
      count = 1;
      while (group != nullptr && first + count < matching.size() &&
             matching[first + count]->group == group) {
        ++count;
      }
      const Entry& chosen = *matching[first + (group != nullptr ? group->turn++ % count : 0)];
      LiveMessages::Stretches& stretches = parts[chosen.node].picks[chosen.interest.id];
      if (stretches.empty() || stretches.back().second != begin) stretches.emplace_back(begin, end);
      stretches.back().second = end;
    }
  }
  for (auto& [node, part] : parts) {
    part = {batch.publisher, batch.sequence, batch.messages, std::move(part.picks)};
  }
  return parts;
}

}  // namespace weir::node
