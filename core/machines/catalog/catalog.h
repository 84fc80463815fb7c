#pragma once

// What the cluster has decided: its nodes, streams, routes and handoffs. Every node keeps a copy.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/ids.h"
#include "core/wire/admin.h"

namespace weir::catalog {

/// A group and its members. The first member is meant to lead.
struct Placement {
  GroupId group;
  std::vector<Member> members;
  void serialize(auto& archive) { archive(group, members); }
};

struct Handoff {
  HandoffId id;
  /// The id that the administrator was given. A handoff that begins again keeps it.
  HandoffId origin;
  HandoffPhase phase = HandoffPhase::moving;
  Placement source;
  Placement target;
  /// It was aborted only to thaw the source, and begins again once that is done.
  bool again = false;
  void serialize(auto& archive) { archive(id, origin, phase, source, target, again); }
};

struct Partition {
  /// Also the id of its first group.
  PartitionId id;
  Epoch epoch{1};
  Placement owner;
  std::optional<Handoff> handoff{};
  /// The origins of its latest committed handoffs, oldest first.
  std::vector<HandoffId> moves{};

  [[nodiscard]] Route route() const { return {id, owner.group, epoch}; }
  [[nodiscard]] Route first_route() const { return {id, GroupId(id.value), Epoch(1)}; }
  void serialize(auto& archive) { archive(id, epoch, owner, handoff, moves); }
};

struct Stream {
  StreamOptions options;
  CatalogVersion created;
  std::vector<Partition> partitions;
  void serialize(auto& archive) { archive(options, created, partitions); }
};

struct Catalog {
  ClusterId cluster;
  CatalogVersion version;
  /// The version at which bindings last changed.
  CatalogVersion bindings;
  /// Sorted by node.
  std::vector<Member> nodes;
  Partition own;
  std::map<wire::StreamName, Stream> streams;
  /// A lower group that the catalog does not name is gone for good.
  GroupId next_group;
  void serialize(auto& archive) {
    archive(cluster, version, bindings, nodes, own, streams, next_group);
  }
};

/// The first catalog. Every founder makes the same one from the same members.
Catalog found(std::vector<Member> founders);

/// A group that the catalog names.
struct Assignment {
  const Placement* placement = nullptr;
  const Partition* partition = nullptr;
  /// Null for the catalog's own group.
  const Stream* stream = nullptr;
};

/// Points into `catalog`.
std::map<GroupId, Assignment> assignments(const Catalog& catalog);

/// What a client of this namespace sees, apart from the nodes' addresses and limits.
wire::ClusterMap map_for(const Catalog& catalog, const std::string& namespace_name);

}  // namespace weir::catalog
