#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/frontends/gateway.h"
#include "core/machines/session_store/subscription_index.h"
#include "core/wire/session_store.h"

namespace weir::mqtt {

/// Takes one namespace's publishes of QoS 0 to the connected clients of every node, with no disk.
///
/// It uses the cluster's live subscriptions, in a namespace that no client can name. A node has one
/// for all its plain filters, and one for each `$share` filter, which picks one node for a message.
class LivePath {
 public:
  /// One of those subscriptions. It ends when no connection holds it.
  class Feed;
  /// Gives a message to a connection. False if the connection does not take it.
  using Deliver = std::function<bool(wire::ConnectionId, const wire::Publication&,
                                     const std::vector<std::uint32_t>& identifiers,
                                     wire::SessionStoreVersion after)>;

  LivePath(Environment environment, frontends::Gateway& gateway, const std::string& namespace_name,
           Deliver deliver);

  /// `after` is a version that the session store is known to have reached.
  void publish(const wire::Publication& publication, wire::ConnectionId origin,
               wire::SessionStoreVersion after);
  /// The feed that this filter needs, which does not name a queue.
  std::shared_ptr<Feed> feed_for(const std::string& filter);
  /// False, without calling `done`, if the other nodes know of the feed already.
  static bool await(Feed& feed, Callback done);
  /// The connection must hold the filter's feed until it has removed the filter.
  void set(const std::string& filter, wire::ConnectionId connection, const wire::Terms& terms);
  void remove(const std::string& filter, wire::ConnectionId connection);
  /// Subscribes again where the node has started anew.
  void tick();

  /// The messages that could not be sent to another node.
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

 private:
  struct Envelope;

  void open(Feed& feed);
  void send();
  void receive(Feed& feed, const Bytes& run);
  void give_to_all(const Envelope& message);
  void give_to_one(Feed& feed, const Envelope& message);

  frontends::Gateway& gateway_;
  std::string namespace_name_;
  Deliver deliver_;
  /// By `$share` filter. The one for the plain filters has no name.
  std::map<std::string, std::weak_ptr<Feed>> feeds_;
  session_store::SubscriptionIndex index_;
  std::string unsent_;
  ProducerId publisher_;
  ProducerSequence sequence_;
  std::uint64_t dropped_ = 0;
  Deferred send_;
};

}  // namespace weir::mqtt
