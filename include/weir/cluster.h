#pragma once

/// \file
/// The settings of streams, and the status of partitions, nodes and the cluster.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weir/types.h"

namespace weir {

/// The settings of a stream, for `Client::create_stream`.
struct StreamOptions {
  std::string name;
  /// Topic filters, at least one. `+` stands for one level and a final `#` for any number.
  std::vector<std::string> bindings{};
  /// Each partition keeps its own order and offsets.
  std::uint32_t partitions = 1;
  /// The number of replicas of each partition. Zero means three, or all nodes while there are
  /// fewer.
  std::uint32_t replicas = 0;
  /// How long each partition remembers an id, and how late a retry may come. At least 100 ms. Zero
  /// remembers an id for as long as what it wrote is kept, and for at least seven days.
  Duration receipt_window{};
  /// A partition that remembers this many ids refuses new ones. Zero for no limit.
  std::uint32_t receipt_capacity = 0;
  /// A segment file is closed once it has reached this size. At least 256.
  std::uint64_t segment_bytes = std::uint64_t{64} << 20U;
  /// Messages are removed some time after they have reached this age. Zero means never.
  Duration retention{};
  /// Each partition keeps its newest messages up to an equal share of this size, and removes older
  /// ones. Zero means no limit.
  std::uint64_t max_bytes = 0;
};

/// Changes for `Client::update_stream`. A setting that is absent stays as it is.
struct StreamUpdate {
  /// Replaces all of the stream's filters.
  std::optional<std::vector<std::string>> bindings{};
  std::optional<Duration> retention{};
  std::optional<std::uint64_t> max_bytes{};
  /// The cluster then moves each partition by itself, even one that a manual handoff has placed.
  std::optional<std::uint32_t> replicas{};
  /// Zero lifts either limit. An id that has been forgotten stays so, and a new capacity counts the
  /// ids from now on.
  std::optional<Duration> receipt_window{};
  std::optional<std::uint32_t> receipt_capacity{};
  /// Adds partitions until there are this many. Some keys then belong to the new ones, and their
  /// earlier messages stay where they are. Unless `max_bytes` is given, it grows in proportion.
  std::optional<std::uint32_t> partitions{};
};

/// How far a change of a destination had spread through the cluster when its call returned.
struct Spread {
  /// The nodes that had not confirmed the change. All others route by it.
  std::vector<NodeId> behind;
};

/// How far a handoff has come.
enum class HandoffPhase : std::uint8_t {
  moving = 0,     ///< The new replicas are copying. An abort is still possible.
  committed = 1,  ///< The route has switched, and the new replicas are being activated.
  aborted = 2,    ///< The old replicas are resuming.
};

/// A handoff in progress: the move of a partition to a new set of replicas.
struct HandoffInfo {
  HandoffId id;
  HandoffPhase phase = HandoffPhase::moving;
  std::vector<NodeId> to;
};

/// Where a partition's replicas are.
struct PartitionInfo {
  std::uint32_t index = 0;
  Epoch epoch;
  std::vector<NodeId> replicas;
  std::optional<HandoffInfo> handoff;
  /// The `replicas` whose disk or data was lost. They do not count until they have been rebuilt.
  std::vector<NodeId> lost{};
};

/// A stream's settings and partitions.
struct StreamInfo {
  StreamOptions options;
  std::vector<PartitionInfo> partitions;
  /// How many of them it was made with. The others were added later.
  std::uint32_t first_partitions = 0;
};

/// A node's membership in the cluster.
enum class NodeState : std::uint8_t {
  active = 0,    ///< Takes replicas.
  joining = 1,   ///< Added, but not heard from yet.
  draining = 2,  ///< Its replicas are being moved away, and it gets no new ones.
  leaving = 3,   ///< Draining, and removed once it has no replicas.
};

/// One node in a `ClusterStatus`.
struct NodeStatus {
  NodeId id;
  std::string address;
  bool reachable = false;
  std::string zone{};
  NodeState state = NodeState::active;
  /// How many replicas the node has, in all namespaces, the catalog's included.
  std::uint32_t replicas = 0;
};

/// One replica in a `PartitionStatus`.
struct ReplicaStatus {
  NodeId node;
  /// Log entries behind the most advanced replica. Absent if the replica did not report.
  std::optional<std::uint64_t> lag;
  /// Bytes in its segment files, those of a copy in progress included.
  std::uint64_t bytes = 0;
};

/// One partition in a `ClusterStatus`.
struct PartitionStatus {
  /// The name of the stream, queue or state.
  std::string stream;
  PartitionInfo info;
  std::optional<NodeId> leader;
  std::vector<ReplicaStatus> replicas;
  /// The replicas that a handoff is filling.
  std::vector<ReplicaStatus> targets;
};

/// What `Client::status` gives: the nodes, and the partitions of the client's namespace.
struct ClusterStatus {
  std::uint64_t cluster_id = 0;
  std::optional<NodeId> catalog_leader;
  std::vector<NodeStatus> nodes;
  std::vector<PartitionStatus> partitions;
  /// The partition that holds the cluster's metadata: nodes, destinations, bindings and users.
  PartitionInfo catalog{};
  /// The cluster is `at_rest` and has no `problems`. So every partition has all its replicas, up
  /// and caught up, and another node may be taken away.
  bool settled = false;
  /// No handoff, rebuild, drain or rebalancing is going on or due, in any namespace.
  bool at_rest = false;
  /// What is wrong, in any namespace, each as a sentence.
  std::vector<std::string> problems{};
  /// What may be wrong.
  std::vector<std::string> warnings{};
};

}  // namespace weir
