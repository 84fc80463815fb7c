#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/client/consumer_link.h"
#include "core/frontends/agent.h"
#include "core/frontends/mqtt/live_path.h"
#include "core/frontends/mqtt/packets.h"
#include "core/frontends/mqtt/server_context.h"

namespace weir::mqtt {

class Connection;

/// The status at the start of a step's result, or why the step has no result.
inline Result<wire::SessionStoreStatus> status_of(const Result<Decoder*>& result) {
  if (!result) return fail(result.error());
  if ((*result)->at_end()) return fail(client::undecodable_answer());
  wire::SessionStoreStatus status{};
  (**result)(status);
  return status;
}

/// Whether a copy of an effect is stored: by this try, or by an earlier try whose receipt has since
/// been forgotten.
inline bool took_effect(const Copy& copy) {
  const auto* refused = std::get_if<Refused>(&copy.outcome);
  return std::holds_alternative<Stored>(copy.outcome) ||
         (refused != nullptr && refused->error.code == ErrorCode::expired);
}

/// What the MQTT connections of one namespace share on this node: one link to the session store. So
/// their steps share log entries, one query waits for news of them all, and one read serves many.
class NamespaceContext {
 public:
  /// Makes the session store if there is none, and then calls `opened`.
  NamespaceContext(ServerContext& server_context, const std::string& name, Callback opened);

  [[nodiscard]] bool open() const { return link_.has_value(); }
  /// Why the session store is not open yet, if the cause is known.
  [[nodiscard]] const std::optional<Error>& obstacle() const { return obstacle_; }
  [[nodiscard]] LivePath& live() { return live_; }
  [[nodiscard]] wire::SessionStoreVersion known() const { return known_; }
  [[nodiscard]] std::uint64_t live_dropped() const { return live_.dropped(); }

  // The methods below require `open()`.

  [[nodiscard]] frontends::Agent& agent() { return agent_; }
  [[nodiscard]] LeaseOwnerId lease_owner() const { return link_->lease_owner(); }
  [[nodiscard]] PartitionId session_store() const { return link_->partition(); }
  /// Steps take effect in order. `done` must read the whole of its result.
  void step(const wire::SessionStoreStep& step, client::ConsumerLink::StepDone done);
  /// Whether a stream or a queue may store a publish on the topic, while the session store has not
  /// answered a recent `confirm`.
  [[nodiscard]] bool needs_confirming(std::string_view topic) const;
  /// Takes a step that changes nothing, and so only tells whether the connection is ousted.
  void confirm(wire::ConnectionId id, client::ConsumerLink::StepDone done);

  void enter(wire::ConnectionId id, Connection& connection) { members_[id] = &connection; }
  void leave(wire::ConnectionId id) { members_.erase(id); }
  /// Notes that the session store attached a connection at `version`. False if the session store
  /// has dropped this front end's connections since then.
  bool on_attached(wire::SessionStoreVersion version);
  /// The connection is asked for its `want` with the next read.
  void request_pull(wire::ConnectionId id);

  /// Gives the destinations that may lack the will, other than full queues. Unless it waits only
  /// `briefly`, there are none.
  void await_will(wire::RecordNumber will, bool briefly,
                  const Completion<std::vector<std::string>>& done);
  /// Whether a publish on the topic would surely go to none of these destinations.
  [[nodiscard]] bool avoids(std::string_view topic,
                            const std::vector<std::string>& destinations) const {
    return agent_.sender.avoids(topic, destinations, server_context_.gateway.bindings());
  }
  /// Whether a native client subscribes to the topic.
  [[nodiscard]] bool has_subscriber(std::string_view topic) const {
    return server_context_.gateway.has_subscriber(name_, topic);
  }
  /// False if, for all this node knows, no stream, queue or native subscriber wants the topic.
  [[nodiscard]] bool goes_further(std::string_view topic) const;

  /// Makes native publishes on the filter's topics reach the session store. Returns false, without
  /// calling `done`, if they reach it already.
  bool bind(std::string_view filter, Completion<void> done);

 private:
  /// False if, for all this node knows, no stream or queue is bound to the topic.
  [[nodiscard]] bool may_be_stored(std::string_view topic) const;
  void try_opening();
  void watch();
  void on_news(const wire::SessionStoreNews& news);
  void pull();
  void on_pulled(const std::vector<wire::Pull::Want>& wants, const Result<wire::Pulled>& pulled);
  [[nodiscard]] Connection* find(wire::ConnectionId id) const;
  /// Visits the members, any of which may leave meanwhile.
  void for_each(const std::function<void(Connection&)>& visit);

  ServerContext& server_context_;
  std::string name_;
  Callback opened_;
  frontends::Agent agent_;
  std::optional<Error> obstacle_;
  std::optional<client::ConsumerLink> link_;
  std::map<wire::ConnectionId, Connection*> members_;
  /// The session store's version: `watched_` from its latest news, `known_` from any of its
  /// answers.
  wire::SessionStoreVersion watched_;
  wire::SessionStoreVersion known_;
  wire::SessionStoreVersion began_;
  MonotonicTime confirmed_until_;
  std::deque<wire::ConnectionId> hungry_;
  bool pulling_ = false;
  /// Bindings that are known to have reached the other nodes, and those that are still awaited.
  std::set<std::string> bound_;
  std::map<std::string, std::vector<Completion<void>>> binding_;
  std::string encoded_;
  routing::Retry retry_;
  LivePath live_;
  Deferred pull_;
};

}  // namespace weir::mqtt
