#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/footprint.h"
#include "core/base/ids.h"
#include "core/base/log_mark.h"
#include "core/base/trace.h"
#include "core/node/config.h"
#include "core/node/readings.h"
#include "weir/io.h"

namespace weir::node {

class Broker;

/// One replica, as its node sees it.
struct ReplicaView {
  PartitionId partition;
  GroupId group;
  std::vector<NodeId> members;
  bool leader = false;
  LogIndex applied;
  /// A member that is still fetching its copy does not.
  bool votes = false;
};

/// The groups that a node's catalog names, whether or not their replicas have been made.
struct Roster {
  /// Zero if the node has no catalog.
  CatalogVersion version;
  /// With no leader, and nothing applied.
  std::vector<ReplicaView> groups;
  ClusterId cluster{};
};

/// A broker node. It is made, used and destroyed on its environment's loop.
///
/// Destroying it at any moment is as safe as a crash: whatever it acknowledged is already synced.
class Node {
 public:
  struct Events {
    /// The node has recovered and serves at this address. Its cluster may not be founded yet.
    std::function<void(const std::string& address)> ready;
    /// The node cannot start or go on, and acknowledges nothing more. Called at most once. The
    /// owner then destroys it, though not from inside this call. The code `aborted` means that the
    /// node has been removed from its cluster.
    std::function<void(const Error& why)> failed;
  };

  Node(Environment environment, Disk& disk, NodeConfig config, trace::Tracer tracer, Events events);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  /// Refuses new requests, answers those that it has taken, and passes on every leadership that
  /// another node can take. Within `Tuning::stop_timeout` it calls `stopped`, unless it has failed
  /// by then. The owner then destroys it, though not from inside that call. To be called once.
  void stop(Callback stopped);

  /// Succeeds while it serves and each of its replicas keeps up with a leader, so that its groups
  /// can count on it if another node stops.
  [[nodiscard]] Result<void> readiness() const;
  [[nodiscard]] Readings readings() const;
  /// The key by which other nodes know this one. Empty until the node answers its peers, which it
  /// does even with a damaged disk.
  [[nodiscard]] std::optional<std::string> public_key() const;
  /// Ordered by group.
  [[nodiscard]] std::vector<ReplicaView> replicas() const;
  [[nodiscard]] Roster roster() const;
  [[nodiscard]] Footprint footprint() const;
  /// How far this node has seen the other nodes' logs come, counting only what it has stored
  /// durably.
  [[nodiscard]] std::map<Member, LogMark> witnessed() const;
  /// As NAMESPACE/NAME/INDEX, for the partitions of its catalog's destinations.
  [[nodiscard]] std::map<PartitionId, std::string> partition_names() const;
  /// Begins to pass the group's leadership to another member. False if this node does not lead it.
  bool transfer_leadership(GroupId group, NodeId to);
  /// Where Kafka's clients find this node. To be called before the loop runs.
  void announce_kafka(std::string address);
  /// For the node's front ends. Null unless the node serves. The pointer must not be kept.
  [[nodiscard]] Broker* broker();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::node
