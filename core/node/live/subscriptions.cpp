#include "core/node/live/subscriptions.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/assert.h"
#include "core/base/filter_bytes.h"
#include "core/routing/topics.h"

namespace weir::node {
namespace {

/// How long publishers wait for such a link, before its node's subscribers count as too slow.
constexpr Duration kCongestionGrace = std::chrono::seconds(1);
/// Roughly what a waiting piece takes beside its bytes.
constexpr std::size_t kPieceOverheadBytes = 128;

Bytes cut(const Bytes& batch, std::pair<std::size_t, std::size_t> stretch) {
  return batch.slice(std::min(stretch.first, batch.size()), stretch.second - stretch.first);
}

}  // namespace

void Subscriptions::subscribe(const Caller& caller, wire::Subscribe request, std::set<NodeId> nodes,
                              partition::Reply reply) {
  const Result<void> valid = routing::check_name("namespace", request.namespace_name).and_then([&] {
    return routing::check_subscription(request.filters, request.share);
  });
  if (!valid) return reply(valid.error());
  const Key key(caller.session, request.id);
  if (subscribers_.contains(key)) {
    return reply(Error{ErrorCode::already_exists, "the connection has a subscription of that id"});
  }
  if (subscribers_.size() >= caps().subscriptions ||
      filter_bytes_ + filter_bytes_of(request.filters) > caps().filter_bytes) {
    tracer_.probe(Probe::subscription_refused);
    return reply(Error{ErrorCode::overloaded,
                       fmt::format("node {} is at its limit of {} subscriptions, or of {} bytes of "
                                   "their filters",
                                   config_.id, caps().subscriptions, caps().filter_bytes)});
  }
  filter_bytes_ += filter_bytes_of(request.filters);
  const SubscriptionId id(environment_.random.next());
  interests_.add({id, request.namespace_name, request.filters, request.share});
  active_[id] =
      subscribers_.emplace(key, Subscriber{id, caller.credentials, std::move(request)}).first;
  await_nodes(id, std::move(nodes), std::move(reply));
}

SubscriptionId Subscriptions::listen(Interest interest, std::set<NodeId> nodes,
                                     std::function<void(const Bytes&)> deliver, Callback active) {
  const SubscriptionId id = interest.id = SubscriptionId(environment_.random.next());
  interests_.add(interest);
  listeners_[id] = std::move(deliver);
  // The front end may go on to change the subscriptions.
  await_nodes(id, std::move(nodes),
              [&tasks = environment_.tasks, active = std::move(active)](const wire::ResponseBody&) {
                tasks.post(active);
              });
  return id;
}

void Subscriptions::stop_listening(SubscriptionId id) {
  if (listeners_.erase(id) == 0) return;
  interests_.remove(id);
  activations_.erase(id);
}

void Subscriptions::await_nodes(SubscriptionId id, std::set<NodeId> nodes, partition::Reply reply) {
  nodes.erase(config_.id);
  const bool alone = nodes.empty();
  activations_[id] = {std::move(nodes), environment_.clock.now(), std::move(reply)};
  if (alone) activate(id);
}

void Subscriptions::on_reply(NodeId from, const InterestReply& reply) {
  if (reply.lost) interests_.send_whole(from);
  for (const SubscriptionId id : reply.added) {
    const auto found = activations_.find(id);
    if (found == activations_.end()) continue;
    found->second.unconfirmed.erase(from);
    if (found->second.unconfirmed.empty()) activate(id);
  }
}

void Subscriptions::activate(SubscriptionId id) {
  if (const auto activation = activations_.extract(id)) {
    const std::set<NodeId>& behind = activation.mapped().unconfirmed;
    activation.mapped().reply(wire::Subscribed{{behind.begin(), behind.end()}});
  }
}

void Subscriptions::tick() {
  interests_.tick();
  std::erase_if(congested_since_, [this](const auto& each) {
    return peers_.backlog(each.first) <= caps().live_backlog_bytes;
  });
  for (auto next = activations_.begin(); next != activations_.end();) {
    const auto& [id, activation] = *next++;
    const Duration waited = environment_.clock.now() - activation.began;
    // A link that is down is dialled at each tick, so a node that is up is soon reached.
    const bool reachable =
        waited < 3 * config_.tuning.tick ||
        std::ranges::any_of(
            activation.unconfirmed, [this](NodeId node) { return peers_.reaches(node); });
    if (!reachable || waited > config_.tuning.link_timeout) activate(id);
  }
}

void Subscriptions::receive(partition::SessionId session, SubscriptionId name,
                            partition::Reply reply) {
  const auto found = subscribers_.find({session, name});
  if (found == subscribers_.end()) {
    return reply(Error{ErrorCode::unavailable, "its connection was lost"});
  }
  if (found->second.receiver) {
    return reply(Error{ErrorCode::invalid_argument, "it has a receive open already"});
  }
  found->second.receiver = std::move(reply);
  flush(found);
}

void Subscriptions::flush(Table::iterator subscriber) {
  Subscriber& each = subscriber->second;
  if (!each.receiver || (!each.ended && each.waiting.empty())) return;
  const partition::Reply reply = std::exchange(each.receiver, nullptr);
  if (each.ended) {
    reply(wire::Received{Bytes(), each.ended});
    filter_bytes_ -= filter_bytes_of(each.request.filters);
    subscribers_.erase(subscriber);
    return;
  }
  reply(wire::Received{take_answer(each)});
}

Bytes Subscriptions::take_answer(Subscriber& subscriber) const {
  // Each subscriber has one answer on its way, so this bounds them all.
  const std::size_t most = std::clamp<std::size_t>(caps().subscriber_bytes / subscribers_.size(), 1,
                                                   wire::kMaxBatchBytes);
  std::string answer;
  while (!subscriber.waiting.empty() && answer.size() < most) {
    Bytes& next = subscriber.waiting.front().bytes;
    const std::size_t size = std::min(next.size(), most - answer.size());
    answer.append(next.view().substr(0, size));
    next = next.slice(size);
    if (next.empty()) subscriber.waiting.pop_front();
  }
  // `bytes` is the total of the waiting pieces, and no piece is empty.
  WEIR_ASSERT(subscriber.bytes >= answer.size());
  WEIR_ASSERT(subscriber.waiting.empty() == (subscriber.bytes == answer.size()));
  subscriber.bytes -= answer.size();
  return Bytes(std::move(answer));
}

void Subscriptions::end(Subscriber& subscriber, Error why) {
  if (subscriber.ended) return;
  subscriber.ended = std::move(why);
  subscriber.waiting = {};
  subscriber.bytes = 0;
  active_.erase(subscriber.id);
  interests_.remove(subscriber.id);
  activate(subscriber.id);
}

void Subscriptions::end_slow(Subscriber& subscriber) {
  tracer_.probe(Probe::slow_subscriber_ended);
  const std::string why = fmt::format(
      "the subscriber is too slow: {} bytes were waiting for it (max-subscription-bytes)",
      subscriber.bytes);
  tracer_.notice(
      trace::Level::warning,
      fmt::format("a subscription to '{}' has ended: {}",
                  subscriber.request.filters.front().substr(0, wire::kMaxNameBytes), why));
  end(subscriber, {ErrorCode::overloaded, why});
}

void Subscriptions::forget(Table::iterator subscriber) {
  end(subscriber->second, {ErrorCode::closed, "it was closed"});
  if (!subscriber->second.receiver) subscriber->second.receiver = [](const wire::ResponseBody&) {};
  flush(subscriber);
}

void Subscriptions::unsubscribe(partition::SessionId session, SubscriptionId name) {
  if (const auto found = subscribers_.find({session, name}); found != subscribers_.end())
    forget(found);
}

void Subscriptions::on_disconnect(partition::SessionId session) {
  for (auto next = subscribers_.lower_bound({session, SubscriptionId()});
       next != subscribers_.end() && next->first.first == session;) {
    forget(next++);
  }
}

void Subscriptions::review(
    const std::function<Result<void>(const Credentials&, const wire::Subscribe&)>& allowed) {
  for (auto next = subscribers_.begin(); next != subscribers_.end();) {
    const auto each = next++;
    if (Result<void> still = allowed(each->second.credentials, each->second.request); !still) {
      end(each->second, std::move(still.error()));
      flush(each);
    }
  }
}

bool Subscriptions::worth_waiting_for(NodeId node) {
  if (peers_.backlog(node) <= caps().live_backlog_bytes) {
    congested_since_.erase(node);
    return false;
  }
  const MonotonicTime now = environment_.clock.now();
  return now - congested_since_.try_emplace(node, now).first->second < kCongestionGrace;
}

Result<bool> Subscriptions::publish(const wire::LiveBatch& batch,
                                    const std::vector<std::uint32_t>& skipped) {
  std::map<NodeId, LiveMessages> parts = interests_.distribute(batch, skipped);
  for (const auto& [node, part] : parts) {
    if (!worth_waiting_for(node)) continue;
    tracer_.probe(Probe::live_batch_refused_for_link);
    return fail(ErrorCode::overloaded, fmt::format("the link to node {} is not keeping up", node));
  }
  for (auto& [node, part] : parts) {
    if (node == config_.id) {
      deliver(part);
    } else {
      if (congested_since_.contains(node)) part.messages = Bytes();
      peers_.send(node, std::move(part));
    }
  }
  return !parts.empty();
}

bool Subscriptions::overtaken(const LiveMessages& live) {
  if (recent_sequences_.size() >= caps().remembered_publishers)
    older_sequences_ = std::exchange(recent_sequences_, {});
  if (auto older = older_sequences_.extract(live.publisher))
    recent_sequences_.insert(std::move(older));
  ProducerSequence& latest = recent_sequences_[live.publisher];
  return live.sequence <= std::exchange(latest, std::max(latest, live.sequence));
}

Subscriptions::Piece Subscriptions::piece_of(const Piece& batch,
                                             const LiveMessages::Stretches& stretches) {
  if (stretches.size() == 1 &&
      2 * cut(batch.bytes, stretches.front()).size() >= batch.bytes.size()) {
    return {cut(batch.bytes, stretches.front()), batch.charge};
  }
  std::string copy;
  for (const auto& stretch : stretches) copy.append(cut(batch.bytes, stretch).view());
  auto charge = std::make_shared<Charge>(waiting_bytes_, copy.size() + kPieceOverheadBytes);
  return {Bytes(std::move(copy)), std::move(charge)};
}

void Subscriptions::deliver(const LiveMessages& live) {
  // A publisher that has turned to another node may have left a batch on its way through the first.
  if (overtaken(live)) return tracer_.probe(Probe::stale_feed_dropped);
  const std::size_t limit = config_.limits.max_subscription_bytes;
  const Piece batch{
      live.messages,
      std::make_shared<Charge>(waiting_bytes_,
                               live.messages.size() + kPieceOverheadBytes * live.picks.size())};
  for (const auto& [id, stretches] : live.picks) {
    if (const auto listener = listeners_.find(id); listener != listeners_.end()) {
      const auto deliver = listener->second;
      for (const auto& stretch : stretches) deliver(cut(live.messages, stretch));
    }
    const auto found = active_.find(id);
    if (found == active_.end()) continue;
    const Table::iterator place = found->second;
    Subscriber& subscriber = place->second;
    // Nothing is delivered after a subscription's end, so a subscriber never sees a gap.
    WEIR_ASSERT(!subscriber.ended);
    if (live.messages.empty()) {
      end(subscriber, {ErrorCode::overloaded, "the link to the subscriber's node is too slow"});
    } else if (subscriber.bytes >= limit) {
      // The limit is checked before the batch is added, so a batch of any size reaches a subscriber
      // that keeps up.
      end_slow(subscriber);
    } else {
      Piece piece = piece_of(batch, stretches);
      subscriber.bytes += piece.bytes.size();
      if (!piece.bytes.empty()) subscriber.waiting.push_back(std::move(piece));
    }
    flush(place);
    while (waiting_bytes_ > std::max(caps().subscriber_bytes, 4 * limit) + batch.charge->bytes) {
      end_slow(std::ranges::max_element(subscribers_, {}, [](const auto& each) {
                 return each.second.bytes;
               })->second);
    }
  }
}

}  // namespace weir::node
