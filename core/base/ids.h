#pragma once

#include <fmt/format.h>

#include <chrono>
#include <cstdint>
#include <vector>

#include "weir/types.h"

namespace weir {

/// Derived from the founders' incarnations.
using ClusterId = Number<struct ClusterIdTag>;
/// Drawn at random when a data directory is first used.
using Incarnation = Number<struct IncarnationTag>;
/// A partition for its whole life, whoever owns it. Never reused.
using PartitionId = Number<struct PartitionIdTag>;
/// A Raft group. Its members never change, and the id is never reused.
using GroupId = Number<struct GroupIdTag>;
using LogIndex = Number<struct LogIndexTag>;
using Term = Number<struct TermTag>;
/// A request's place in its partition's order, from 1.
using Sequence = Number<struct SequenceTag>;
/// Drawn at random by each client.
using ProducerId = Number<struct ProducerIdTag>;
/// Counts one producer's requests to one partition, from 0.
using ProducerSequence = Number<struct ProducerSequenceTag>;
/// A client that holds leases or claims in a partition while it stays connected. Drawn at random.
using LeaseOwnerId = Number<struct LeaseOwnerIdTag>;
/// Drawn at random.
using SubscriptionId = Number<struct SubscriptionIdTag>;
/// Grows with each change to the catalog.
using CatalogVersion = Number<struct CatalogVersionTag>;
/// A hash of a partition's contents.
using Digest = Number<struct DigestTag>;

/// Advances by the elapsed monotonic time of a partition's leaders, from 0 at its creation.
struct PartitionClock;
using PartitionTime = std::chrono::time_point<PartitionClock, Duration>;

inline constexpr PartitionId kCatalogPartition{1};

/// The group that owns a partition, and since which handoff.
struct Route {
  PartitionId partition;
  GroupId group;
  Epoch epoch;

  friend bool operator==(const Route&, const Route&) = default;
  void serialize(auto& archive) { archive(partition, group, epoch); }
};

/// A node with one data directory. After a wipe the node is a new member, which never answers for
/// the old one.
struct Member {
  NodeId node;
  Incarnation incarnation;

  friend auto operator<=>(const Member&, const Member&) = default;
  void serialize(auto& archive) { archive(node, incarnation); }
};

struct LogPosition {
  LogIndex index;
  Term term;

  friend bool operator==(const LogPosition&, const LogPosition&) = default;
  void serialize(auto& archive) { archive(index, term); }
};

/// A replica's digest after one entry.
struct Checksum {
  LogIndex index;
  Digest digest;

  friend bool operator==(const Checksum&, const Checksum&) = default;
  void serialize(auto& archive) { archive(index, digest); }
};

inline std::vector<NodeId> nodes_of(const std::vector<Member>& members) {
  std::vector<NodeId> nodes;
  nodes.reserve(members.size());
  for (const Member& member : members) nodes.push_back(member.node);
  return nodes;
}

}  // namespace weir

template <class Tag>
struct fmt::formatter<weir::Number<Tag>> : fmt::formatter<std::uint64_t> {
  auto format(weir::Number<Tag> number, fmt::format_context& context) const {
    return fmt::formatter<std::uint64_t>::format(number.value, context);
  }
};
