#pragma once

// What the cluster has decided: its nodes, destinations, routes, handoffs and users. Every node
// keeps a copy.

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/ids.h"
#include "core/machines/catalog/keyring.h"
#include "core/wire/admin.h"
#include "core/wire/protocol.h"

namespace weir::catalog {

/// A group and its members. The first member is meant to lead.
struct Placement {
  GroupId group;
  std::vector<Member> members;

  friend bool operator==(const Placement&, const Placement&) = default;
  void serialize(auto& archive) { archive(group, members); }
};

inline std::size_t quorum_of(const std::vector<Member>& members) { return members.size() / 2 + 1; }

struct Handoff {
  HandoffId id;
  /// The id that the administrator was given. A handoff that begins again keeps it.
  HandoffId origin;
  HandoffPhase phase = HandoffPhase::moving;
  Placement source;
  Placement target;
  /// An administrator chose the target.
  bool manual = false;
  /// The handoff was aborted only to thaw the source, and begins again once that is done.
  bool again = false;

  friend bool operator==(const Handoff&, const Handoff&) = default;
  void serialize(auto& archive) { archive(id, origin, phase, source, target, manual, again); }
};

struct Partition {
  /// Also the id of the partition's first group.
  PartitionId id;
  Epoch epoch{1};
  Placement owner;
  std::optional<Handoff> handoff{};
  /// The origins of its latest committed handoffs, oldest first.
  std::vector<HandoffId> moves{};
  /// An administrator has placed the partition, so it is not moved for balance.
  bool pinned = false;

  [[nodiscard]] Route route() const { return {id, owner.group, epoch}; }
  [[nodiscard]] Route first_route() const { return {id, GroupId(id.value), Epoch(1)}; }
  /// The handoff's target while the partition is moving, and otherwise its owner.
  [[nodiscard]] const Placement& destined() const {
    return handoff && handoff->phase == HandoffPhase::moving ? handoff->target : owner;
  }
  friend bool operator==(const Partition&, const Partition&) = default;
  void serialize(auto& archive) { archive(id, epoch, owner, handoff, moves, pinned); }
};

/// Where a destination's number of replicas comes from.
enum class Replication : std::uint8_t {
  unrecorded,  ///< It was made by a build that did not keep this.
  by_default,  ///< It grows with the cluster, up to `kDefaultReplicas`.
  chosen,
};
inline constexpr std::uint32_t kDefaultReplicas = 3;

/// One addition of partitions to a stream.
struct Growth {
  /// How many it had before.
  std::uint32_t from = 0;
  CatalogVersion at;
  /// Every replica of the added partitions starts from these.
  wire::Rules rules;
  wire::ReceiptLimits receipts;
  void serialize(auto& archive) { archive(from, at, rules, receipts); }
};

struct Destination {
  wire::DestinationKind kind = wire::DestinationKind::stream;
  wire::Shape options;
  wire::Rules rules{};
  /// A state's programs by revision. Each partition takes them one by one.
  std::vector<wire::ProgramBinding> programs{};
  /// The rules at the destination's creation. Every replica starts from these, whenever it is made.
  wire::Rules first_rules{};
  CatalogVersion created{};
  CatalogVersion rebound{};
  /// Filters that are no longer bound. The messages that they matched may still be stored, so
  /// reading needs the right to these filters too.
  std::vector<std::string> unbound{};
  std::vector<Partition> partitions{};
  Replication replication = Replication::unrecorded;
  /// Grows with each change of the receipt window or capacity.
  std::uint64_t receipts_revision = 0;
  /// Those two as they were before the first change. Every replica starts from these.
  std::optional<wire::ReceiptLimits> first_receipts{};
  /// Oldest first.
  std::vector<Growth> growths{};
  wire::KafkaSettings kafka{};
  /// `Catalog::deletions` once the last destination of its name had been deleted. Zero if that is
  /// not among `Catalog::deleted`.
  std::uint64_t deletions = 0;

  [[nodiscard]] wire::ReceiptLimits receipts() const {
    return {options.receipt_window, options.receipt_capacity, receipts_revision};
  }
  /// The numbers of partitions that it had up to this version, oldest first. The last is its number
  /// at that version.
  [[nodiscard]] std::vector<std::uint32_t> partitions_until(CatalogVersion version) const;
  void serialize(auto& archive) {
    archive(kind, options, rules, programs, first_rules, created, rebound, unbound, partitions,
            replication, receipts_revision, first_receipts, growths, kafka, deletions);
  }
};

struct Node {
  /// As the node last described itself. Its incarnation is zero until it has.
  wire::NodeProfile profile;
  NodeState state = NodeState::active;
  /// The node's previous incarnation, which is never enrolled again.
  Incarnation former{};

  [[nodiscard]] bool runs(const Fingerprint& program) const;
  /// Whether the node may be given a replica of `destination`. Null stands for the catalog.
  [[nodiscard]] bool can_host(const Destination* destination) const;
  void serialize(auto& archive) { archive(profile, state, former); }
};

struct Account {
  User user;
  std::optional<Verifier> password;
  void serialize(auto& archive) { archive(user, password); }
};

struct Catalog {
  ClusterId cluster;
  CatalogVersion version;
  /// The version at which bindings last changed.
  CatalogVersion bindings;
  /// Sorted by node.
  std::vector<Member> founders;
  std::map<NodeId, Node> nodes;
  Partition own;
  /// The id of the next new group. A group with a lower id that the catalog does not name is gone
  /// for good.
  GroupId next_group;
  std::map<wire::DestinationName, Destination> destinations{};
  std::vector<NodeId> removed{};
  /// A node has been added, and replicas may move to even out the load.
  bool rebalancing = false;
  std::map<std::string, Account> accounts{};
  /// The cluster that this one was restored from, whose nodes may still be running.
  ClusterId ancestor{};
  Keyring keyring{};
  /// The nodes that could take no replica when a command last came. Unset in a catalog of version
  /// 1, whose log must be applied again just as it was the first time.
  std::optional<std::vector<NodeId>> absent{};
  /// False in a catalog of version 1, in which every destination has a receipt window and capacity.
  bool receipts_may_last = false;
  /// How many destinations have been deleted since version 1.
  std::uint64_t deletions = 0;
  /// A hash of the names of the latest of those, oldest first.
  std::vector<std::uint64_t> deleted{};

  /// How many nodes may be given a replica of `destination`. Null stands for the catalog.
  [[nodiscard]] std::uint32_t hosts(const Destination* destination) const;
  /// Whether the member's disk is still its node's.
  [[nodiscard]] bool current(Member member) const;
  /// Whether the member is current and its node is active.
  [[nodiscard]] bool staying(Member member) const;
  void serialize(auto& archive) {
    archive(cluster, version, bindings, founders, nodes, own, next_group, destinations, removed,
            rebalancing, accounts, ancestor, keyring, absent, receipts_may_last, deletions,
            deleted);
  }
};

/// The first catalog. Every founder makes the same one from the same members.
Catalog found(std::vector<Member> founders);

/// Calls `visit(partition, destination)` for the catalog's own, with null, and then for all others.
void for_each_partition(auto& catalog, auto&& visit) {
  visit(catalog.own, static_cast<const Destination*>(nullptr));
  for (auto& [name, destination] : catalog.destinations) {
    for (auto& partition : destination.partitions) visit(partition, &destination);
  }
}

/// The entries of `Catalog::destinations` that are in this namespace.
inline auto destinations_in(const Catalog& catalog, const std::string& namespace_name) {
  // No string sorts between a name and that name with a zero byte appended.
  return std::ranges::subrange(catalog.destinations.lower_bound({namespace_name, ""}),
                               catalog.destinations.lower_bound({namespace_name + '\0', ""}));
}

/// Visits the partition's owner, and both sides of its handoff. One of those sides is the owner
/// again.
void for_each_placement(const Partition& partition, auto&& visit) {
  visit(partition.owner);
  if (!partition.handoff) return;
  visit(partition.handoff->source);
  visit(partition.handoff->target);
}

/// A group that the catalog names.
struct Assignment {
  const Placement* placement = nullptr;
  const Partition* partition = nullptr;
  /// Null for the catalog's own groups.
  const Destination* destination = nullptr;
};

/// Points into `catalog`.
std::map<GroupId, Assignment> assignments(const Catalog& catalog);

/// The destination that a partition belongs to.
struct Owner {
  const wire::DestinationName* name = nullptr;
  const Destination* destination = nullptr;
};

/// Finds each partition's destination. It points into the catalog.
class Owners {
 public:
  Owners() = default;
  explicit Owners(const Catalog& catalog);

  /// Null for the catalog's own partition, and for an unknown one.
  [[nodiscard]] const Owner* find(PartitionId partition) const;

 private:
  /// Partitions of one destination with consecutive ids.
  struct Run {
    PartitionId first;
    PartitionId last;
    Owner owner;
  };

  /// Sorted by id.
  std::vector<Run> runs_;
};

/// NAMESPACE/NAME/INDEX. The partition is one of the destination's.
std::string name_of(const wire::DestinationName& name, const Destination& destination,
                    const Partition& partition);
/// Likewise, or "the catalog".
std::string name_of(const Catalog& catalog, PartitionId partition);
/// Whether the partition has fewer replicas than it is meant to have.
bool lacks_replicas(const Partition& partition, const Destination* destination);
/// Whether no replica is moving or due to move, and no node is leaving.
bool at_rest(const Catalog& catalog);

/// What a client of this namespace sees, apart from the node's limits.
wire::ClusterMap map_for(const Catalog& catalog, const std::string& namespace_name);

}  // namespace weir::catalog
