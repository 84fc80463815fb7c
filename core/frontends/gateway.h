#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/callbacks.h"
#include "core/base/stretcher.h"
#include "core/node/clients/rights.h"
#include "core/node/node.h"
#include "core/wire/admin.h"
#include "core/wire/handshake.h"

namespace weir::frontends {

/// A front end's way into its node, and through the node into the cluster.
///
/// One `Agent` serves all of a namespace's clients, so that their requests share batches. An agent
/// logs in as the node, which may do anything, so the front end must check each client's `Rights`
/// first.
class Gateway final : private Network {
 public:
  /// The address by which an agent first dials its own node.
  static constexpr const char* kOwnNode = "this node";

  /// The node outlives the gateway. `admit_anonymous` is as in `NodeConfig`, for its clients.
  Gateway(Environment environment, node::Node& node, bool admit_anonymous)
      : outside_(environment), node_(node), admit_anonymous_(admit_anonymous) {}

  /// The environment for agents, whose network reaches this node without a socket.
  Environment environment() { return {outside_.clock, *this, outside_.random, outside_.tasks}; }

  /// The catalog's version, or zero until the node serves and has a catalog.
  [[nodiscard]] CatalogVersion version() const;
  /// A node may cease to serve between any two events, and its front ends' connections outlast
  /// that. The methods below then give false, zero, null or `unavailable`.
  [[nodiscard]] bool serves() const { return version() != CatalogVersion(); }
  /// Whether the node has heard from the catalog lately.
  [[nodiscard]] bool fresh() const;
  [[nodiscard]] NodeId self() const;
  /// Whether this node reaches `node`, and `node` has not said that it is stopping.
  [[nodiscard]] bool hears(NodeId node) const;
  /// The Raft group's leader, or zero unless this node has a replica that knows the leader.
  [[nodiscard]] NodeId leader_of(GroupId group) const;
  /// The size of this node's replica in the Raft group, if it has one.
  [[nodiscard]] std::optional<std::uint64_t> bytes_of(GroupId group) const;
  /// The namespaces that have a destination of this kind.
  [[nodiscard]] std::set<std::string> namespaces_with(wire::DestinationKind kind) const;
  /// How this node proves itself to the others. Only while it serves. With a `user`, whom `admit`
  /// has given, the nodes allow only what that user may do.
  [[nodiscard]] wire::Login login(const std::optional<wire::UserClaim>& user = {}) const;
  [[nodiscard]] bool has_users() const;
  /// A decoy for a user who has no password, or does not exist. Only while there are users.
  [[nodiscard]] Verifier verifier_of(const std::string& user) const;
  /// For protocols that send a password in plain text: as `Stretcher::stretch`, with the parameters
  /// of the user's stored hash. Only while there are users.
  void stretch(const std::string& user, std::string password, std::weak_ptr<void> wanted,
               Stretcher::Done done);
  /// For its counts.
  [[nodiscard]] const Stretcher& stretcher() const { return stretcher_; }
  /// A refusal is `denied`, or `unavailable` while the catalog may be too old to have the user.
  [[nodiscard]] Result<node::Rights> rights_of(const node::Credentials& credentials) const;
  /// Likewise, but gives the user, who is null while there are none. The pointer is valid until the
  /// loop's next event.
  [[nodiscard]] Result<const User*> admit(const node::Credentials& credentials) const;
  /// Fails as `not_found`, or as `denied` unless `rights` cover every topic that the destination
  /// may hold. The destination is in the user's home namespace.
  [[nodiscard]] Result<void> check_reading(const node::Rights& rights, wire::DestinationKind kind,
                                           const std::string& name) const;
  /// Null if there is no such destination. The pointer is valid until the loop's next event.
  [[nodiscard]] const std::vector<std::string>* bindings_of(
      const wire::DestinationName& name) const;
  /// The version at which the node's bindings last changed.
  [[nodiscard]] CatalogVersion bindings() const;

  // The cluster's live subscriptions, as in `node::Subscriptions`.

  SubscriptionId begin_listening(wire::Subscribe request, std::function<void(const Bytes&)> deliver,
                                 Callback active);
  void stop_listening(SubscriptionId id);
  [[nodiscard]] bool listens(SubscriptionId id) const;
  [[nodiscard]] bool has_subscriber(const std::string& namespace_name,
                                    std::string_view topic) const;
  /// False if the messages were dropped.
  bool send_live(const wire::LiveBatch& batch);

 private:
  /// Whether this node knows `node` to be at `address`.
  [[nodiscard]] bool lives_at(NodeId node, const std::string& address) const;
  Result<std::unique_ptr<Listener>> listen(const std::string& address, Acceptor accept) override {
    return outside_.network.listen(address, std::move(accept));
  }
  void connect(const std::string& address, Completion<std::unique_ptr<Socket>> done) override;

  Environment outside_;
  node::Node& node_;
  bool admit_anonymous_;
  Stretcher stretcher_{outside_.tasks, outside_.random};
  Lifetime lifetime_;
};

}  // namespace weir::frontends
