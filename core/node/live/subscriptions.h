#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/node/clients/access.h"
#include "core/node/live/interests.h"
#include "core/partition/context.h"

namespace weir::node {

/// This node's subscribers, and what waits for each. Nothing ever waits for a subscriber: one that
/// falls too far behind loses its subscription.
class Subscriptions {
 public:
  Subscriptions(Environment environment, const NodeConfig& config, trace::Tracer tracer,
                Peers& peers)
      : environment_(environment),
        config_(config),
        tracer_(tracer),
        peers_(peers),
        interests_(environment.clock, config, tracer, peers) {}

  /// Answers once these nodes have confirmed it, apart from those that cannot be reached.
  void subscribe(const Caller& caller, wire::Subscribe request, std::set<NodeId> nodes,
                 partition::Reply reply);
  void receive(partition::SessionId session, SubscriptionId name, partition::Reply reply);
  void unsubscribe(partition::SessionId session, SubscriptionId name);
  void on_disconnect(partition::SessionId session);
  /// Ends the subscriptions whose users may no longer have them.
  void review(
      const std::function<Result<void>(const Credentials&, const wire::Subscribe&)>& allowed);

  /// A subscription of the node's own front end. `deliver` gets its messages as they come, and
  /// `active` is called when `subscribe` would answer. The interest's id is ignored.
  SubscriptionId listen(Interest interest, std::set<NodeId> nodes,
                        std::function<void(const Bytes& run)> deliver, Callback active);
  void stop_listening(SubscriptionId id);
  [[nodiscard]] bool listens(SubscriptionId id) const { return listeners_.contains(id); }

  /// Sends checked messages on their way, and says whether any had a subscriber.
  Result<bool> publish(const wire::LiveBatch& batch, const std::vector<std::uint32_t>& skipped);
  void deliver(const LiveMessages& live);
  void on_reply(NodeId from, const InterestReply& reply);
  void tick();
  [[nodiscard]] Interests& interests() { return interests_; }
  [[nodiscard]] std::size_t count() const { return subscribers_.size(); }
  [[nodiscard]] std::size_t waiting_bytes() const { return waiting_bytes_; }

 private:
  /// A subscription as its client names it.
  using Key = std::pair<partition::SessionId, SubscriptionId>;

  /// Memory that messages take while they wait. It counts once, however many they wait for.
  struct Charge {
    Charge(std::size_t& all, std::size_t size) : total(all), bytes(size) { total += bytes; }
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    ~Charge() { total -= bytes; }

    std::size_t& total;
    std::size_t bytes;
  };
  struct Piece {
    Bytes bytes;
    std::shared_ptr<Charge> charge;
  };
  struct Subscriber {
    /// The subscription's id in the whole cluster.
    SubscriptionId id;
    Credentials credentials;
    wire::Subscribe request;
    std::deque<Piece> waiting{};
    std::size_t bytes = 0;
    partition::Reply receiver{};
    /// Kept until the client has been told.
    std::optional<Error> ended{};
  };
  struct Activation {
    std::set<NodeId> unconfirmed;
    MonotonicTime began;
    partition::Reply reply;
  };
  using Table = std::map<Key, Subscriber>;

  [[nodiscard]] const Caps& caps() const { return config_.tuning.caps; }
  /// The subscriber's part of a live batch. A large part shares the batch's memory.
  Piece piece_of(const Piece& batch, const LiveMessages::Stretches& stretches);
  Bytes take_answer(Subscriber& subscriber) const;
  /// Whether live batches should wait for the link to this node.
  bool worth_waiting_for(NodeId node);
  void end(Subscriber& subscriber, Error why);
  void end_slow(Subscriber& subscriber);
  void flush(Table::iterator subscriber);
  void forget(Table::iterator subscriber);
  void await_nodes(SubscriptionId id, std::set<NodeId> nodes, partition::Reply reply);
  void activate(SubscriptionId id);
  /// Whether this batch, or a later one of its publisher, has already arrived. Records its
  /// sequence.
  bool overtaken(const LiveMessages& live);

  Environment environment_;
  const NodeConfig& config_;
  trace::Tracer tracer_;
  Peers& peers_;
  Interests interests_;
  std::size_t waiting_bytes_ = 0;
  Table subscribers_;
  /// The subscriptions that have not ended.
  std::map<SubscriptionId, Table::iterator> active_;
  std::map<SubscriptionId, std::function<void(const Bytes&)>> listeners_;
  std::map<SubscriptionId, Activation> activations_;
  std::size_t filter_bytes_ = 0;
  std::map<NodeId, MonotonicTime> congested_since_;
  /// The sequence of each publisher's latest batch. When the first map is full, it replaces the
  /// second.
  std::map<ProducerId, ProducerSequence> recent_sequences_;
  std::map<ProducerId, ProducerSequence> older_sequences_;
};

}  // namespace weir::node
