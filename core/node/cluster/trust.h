#pragma once

// Whom a node takes for another node of its cluster.
//
// Each node has a key of its own, and proves it on every connection to or from another node. The
// catalog holds only public keys, so knowing the catalog, as a removed node does, proves nothing.
// While the cluster has no users any key will do, and the controller records it. From the first
// user on, a node must have the recorded key, or a certificate in its name.
//
// Two kinds of node could never meet by keys alone:
// - One that was away while all the nodes that it knew were replaced. While it has no news of the
//   catalog, it accepts whoever proves the secret of its own era. No stranger knows that secret,
//   and no node that was removed before that era.
// - One whose key was never recorded: it comes from version 0.1, or has just founded the cluster.
//   It proves the secret of era 0, which is made of incarnations, until its key is recorded or a
//   node is removed.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/machines/catalog/catalog.h"

namespace weir::node {

/// What the other end of a connection has proved.
struct ProvenNode {
  wire::NodeClaim claim;
  /// It has a certificate in the name of `claim.node`.
  bool certified = false;
  /// The era whose secret it knows, if any.
  std::optional<std::uint64_t> era{};
};

/// The part of the catalog by which nodes are judged. It is stored with the node's key, so a node
/// that has cleared its directory is still not open to strangers.
struct TrustList {
  /// Zero if the node has never had a catalog.
  ClusterId cluster;
  CatalogVersion version;
  bool has_users = false;
  std::vector<Member> founders{};
  std::map<NodeId, Incarnation> incarnations{};
  /// Sorted.
  std::vector<NodeId> removed{};
  catalog::Keyring keyring{};

  static TrustList of(const catalog::Catalog& catalog);

  [[nodiscard]] std::uint64_t era() const { return keyring.secrets.size(); }
  /// The secret that these two nodes have in common in that era, if this list holds it.
  [[nodiscard]] std::optional<std::string> secret_of(std::uint64_t wanted, NodeId a,
                                                     NodeId b) const;
  /// `lost` says that the judging node has long had no news of the catalog.
  [[nodiscard]] bool admits(const ProvenNode& node, bool lost) const;

  friend bool operator==(const TrustList&, const TrustList&) = default;
  void serialize(auto& archive) {
    archive(cluster, version, has_users, founders, incarnations, removed, keyring);
  }
};

}  // namespace weir::node
