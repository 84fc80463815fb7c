#pragma once

// What nodes say of themselves, to each other and to clients.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/base/log_mark.h"
#include "core/wire/cluster_map.h"

namespace weir::wire {

/// How a node describes itself.
struct NodeProfile {
  /// The incarnation is zero while the node cannot use its disk.
  Member member;
  std::string address;
  std::string zone{};
  std::vector<Fingerprint> programs{};
  /// Places in `programs`: the second of each pair can take over from the first.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> successions{};
  /// Where Kafka's clients find the node. Empty unless it has a Kafka front end.
  std::string kafka{};

  friend bool operator==(const NodeProfile&, const NodeProfile&) = default;
  void serialize(auto& archive) { archive(member, address, zone, programs, successions, kafka); }
};

struct PeerIdentity {
  NodeProfile profile;
  /// Zero until the node is part of one.
  ClusterId cluster;
  /// Empty while the node is joining.
  std::vector<NodeId> founders;
  /// Empty while the node cannot use its disk.
  Runs runs{};
  /// The member of its cluster that it means to reach by this connection, if it is one.
  NodeId seeks{};
  void serialize(auto& archive) { archive(profile, cluster, founders, runs, seeks); }
};

struct ReplicaReport {
  GroupId group;
  Term term;
  bool leader = false;
  LogIndex applied;
  std::uint64_t bytes = 0;
  void serialize(auto& archive) { archive(group, term, leader, applied, bytes); }
};

struct NodeReport {
  NodeId node;
  std::vector<ReplicaReport> replicas;
  /// Why the node is not ready, each as a sentence.
  std::vector<std::string> problems{};
  /// The groups in which the node cannot use its replica.
  std::vector<GroupId> lost{};
  void serialize(auto& archive) { archive(node, replicas, problems, lost); }
};

}  // namespace weir::wire
