#pragma once

// What a client needs of the catalog to route within one namespace.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/ids.h"
#include "weir/cluster.h"

namespace weir {

void serialize(auto& archive, StreamOptions& options) {
  archive(options.name, options.bindings, options.partitions, options.replicas,
          options.receipt_window, options.receipt_capacity, options.segment_bytes);
}

}  // namespace weir

namespace weir::wire {

struct NodeAddress {
  NodeId id;
  std::string address;
  void serialize(auto& archive) { archive(id, address); }
};

struct HandoffMap {
  HandoffId id;
  HandoffPhase phase = HandoffPhase::moving;
  GroupId target;
  std::vector<NodeId> to;
  void serialize(auto& archive) { archive(id, phase, target, to); }
};

/// How many of a partition's latest moves the catalog remembers.
inline constexpr std::size_t kRememberedMoves = 16;

struct PartitionMap {
  Route route;
  /// The first is the likeliest leader.
  std::vector<NodeId> members;
  std::optional<HandoffMap> handoff;
  /// The latest handoffs that moved it, oldest first.
  std::vector<HandoffId> moves;
  void serialize(auto& archive) { archive(route, members, handoff, moves); }
};

struct StreamMap {
  StreamOptions options;
  CatalogVersion created;
  std::vector<PartitionMap> partitions;
  void serialize(auto& archive) { archive(options, created, partitions); }
};

struct ClusterMap {
  CatalogVersion version;
  /// The version at which bindings last changed.
  CatalogVersion bindings;
  std::uint64_t max_message_bytes = 0;
  std::vector<NodeAddress> nodes;
  PartitionMap catalog;
  /// Sorted by name.
  std::vector<StreamMap> streams;
  void serialize(auto& archive) {
    archive(version, bindings, max_message_bytes, nodes, catalog, streams);
  }
};

}  // namespace weir::wire
