#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/client/operations.h"
#include "core/routing/outbox.h"
#include "core/wire/admin.h"
#include "weir/client.h"

namespace weir::client {

/// Reads and changes the catalog. Each method is that of `weir::Client`, with a callback.
class Admin {
 public:
  Admin(Environment environment, routing::Cluster& cluster, Operations& operations,
        Duration timeout);

  void create_stream(const StreamOptions& options, Completion<StreamInfo> done);
  void stream(const std::string& name, Completion<StreamInfo> done);
  void streams(Completion<std::vector<StreamInfo>> done);
  void create_state(const StateOptions& options, Completion<StateInfo> done);
  void state(const std::string& name, Completion<StateInfo> done);
  void states(Completion<std::vector<StateInfo>> done);
  void create_queue(const QueueOptions& options, Completion<QueueInfo> done);
  void queue(const std::string& name, Completion<QueueInfo> done);
  void queues(Completion<std::vector<QueueInfo>> done);
  void add_user(const User& user, const std::optional<std::string>& password,
                Completion<void> done);
  void add_node(NodeId node, const std::string& address, Completion<void> done);
  /// Records `node`'s public key in the catalog, if that node answers at `address`.
  void admit_node(NodeId node, const std::string& address, Completion<void> done);
  void users(Completion<std::vector<UserInfo>> done);
  /// Makes a change to the catalog that returns no value. Fills in the command's namespace.
  void order(wire::AdminCommand command, Completion<void> done);
  /// Like `order`, and reports which nodes have learned of the change.
  void amend(wire::AdminCommand command, Completion<Spread> done);
  void begin_handoff(const std::string& stream, std::uint32_t partition,
                     const std::vector<NodeId>& to, Completion<HandoffTicket> done);
  void await_handoff(const HandoffTicket& ticket, Completion<PartitionInfo> done);

  void on_map() { outbox_.wake(); }
  void abandon(const Error& why) { outbox_.abandon(why); }

 private:
  struct Change {
    CatalogVersion version;
    Spread spread;
  };

  /// Makes the change, then gives the reachable nodes a while to learn of it.
  void change(wire::AdminCommand command, Completion<Change> done);
  void spread(CatalogVersion version, MonotonicTime deadline, Completion<Change> done);
  /// `done` is told whether the node has confirmed that it has catalog `version`.
  void await_node(routing::Retry& retry, const std::string& address, CatalogVersion version,
                  const std::function<void(bool)>& done);
  /// How the handoff has ended, by the map. `unavailable` while it goes on.
  [[nodiscard]] Result<PartitionInfo> outcome_of(const HandoffTicket& ticket) const;
  // `Info` is `StreamInfo`, `QueueInfo` or `StateInfo`.
  template <class Info>
  void create(wire::AdminCommand command, const std::string& name, Completion<Info> done);
  template <class Info>
  void look_up(const std::string& name, Completion<Info> done);
  template <class Info>
  void list(Completion<std::vector<Info>> done);

  Environment environment_;
  routing::Cluster& cluster_;
  Operations& operations_;
  Duration timeout_;
  routing::Outbox outbox_;
};

PartitionInfo info_of(const wire::PartitionMap& partition, std::uint32_t index);

}  // namespace weir::client
