#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/base/stretcher.h"
#include "core/client/operations.h"
#include "core/routing/producer.h"
#include "core/wire/admin.h"
#include "weir/client.h"

namespace weir::client {

/// Reads and changes the catalog for `weir::Client`.
class Admin {
 public:
  struct Change {
    CatalogVersion version;
    Spread spread;
  };

  Admin(Environment environment, routing::Cluster& cluster, Operations& operations,
        Duration timeout);

  /// `command` creates the destination of this kind and name.
  void create(wire::AdminCommand command, wire::DestinationKind kind, const std::string& name,
              Completion<wire::DestinationMap> done);
  void look_up(wire::DestinationKind kind, const std::string& name,
               Completion<wire::DestinationMap> done);
  void list(wire::DestinationKind kind, Completion<std::vector<wire::DestinationMap>> done);
  /// Asks every node what it holds, and joins the answers with the newest map that any of them has.
  void status(Completion<ClusterStatus> done);
  void add_user(const User& user, const std::optional<std::string>& password,
                Completion<void> done);
  /// There must be at least one user.
  void add_users(std::vector<NewUser> users, Completion<void> done);
  void add_node(NodeId node, const std::string& address, Completion<void> done);
  /// Records `node`'s public key in the catalog, if that node answers at `address`.
  void admit_node(NodeId node, const std::string& address, Completion<void> done);
  void users(Completion<std::vector<UserInfo>> done);
  /// Changes the catalog, then gives the reachable nodes a while to learn of it. Fills in the
  /// command's namespace.
  void change(wire::AdminCommand command, Completion<Change> done);
  /// The same, for a caller that only needs to know whether the change was made.
  void order(wire::AdminCommand command, Completion<void> done);
  /// Succeeds only once this client's own map shows the change.
  void order_and_see(wire::AdminCommand command, Completion<void> done);
  void await_handoff(const HandoffTicket& ticket, Completion<PartitionInfo> done);

  void on_map() { producer_.wake(); }
  void abandon(const Error& why) { producer_.abandon(why); }

 private:
  /// There must be a map.
  void hash_passwords(const std::vector<NewUser>& users, Completion<wire::AddUsers> done);
  /// Orders the entries from `first` on, one batch after another.
  void add_in_batches(const std::shared_ptr<const wire::AddUsers>& all, std::size_t first,
                      const Completion<void>& done);
  void spread(CatalogVersion version, MonotonicTime deadline, Completion<Change> done);
  /// `done` is told whether the node has confirmed that it has catalog `version`.
  void await_node(routing::Retry& retry, const std::string& address, CatalogVersion version,
                  const std::function<void(bool)>& done);
  /// How the handoff has ended, by the map. `unavailable` while it goes on.
  [[nodiscard]] Result<PartitionInfo> outcome_of(const HandoffTicket& ticket) const;

  Environment environment_;
  routing::Cluster& cluster_;
  Operations& operations_;
  Duration timeout_;
  routing::Producer producer_;
  /// Made at its first use.
  std::optional<Stretcher> stretcher_;
};

PartitionInfo info_of(const wire::PartitionMap& partition, std::uint32_t index);

}  // namespace weir::client
