#pragma once

// What a client needs of the catalog to route within one namespace.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/ids.h"
#include "core/wire/state.h"
#include "weir/cluster.h"
#include "weir/users.h"

namespace weir {

void serialize(auto& archive, StreamOptions& options) {
  archive(options.name, options.bindings, options.partitions, options.replicas,
          options.receipt_window, options.receipt_capacity, options.segment_bytes);
}

void serialize(auto& archive, Grant& grant) {
  archive(grant.right, grant.namespace_name, grant.filter);
}

void serialize(auto& archive, User& user) { archive(user.name, user.home, user.grants); }

void serialize(auto& archive, UserInfo& info) { archive(info.user, info.has_password); }

}  // namespace weir

namespace weir::wire {

enum class DestinationKind : std::uint8_t { stream, state };

inline std::string_view to_string(DestinationKind kind) {
  return kind == DestinationKind::state ? "state" : "stream";
}

struct NodeMap {
  NodeId id;
  std::string address;
  std::string zone;
  NodeState state = NodeState::active;
  std::uint32_t replicas = 0;
  void serialize(auto& archive) { archive(id, address, zone, state, replicas); }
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
  std::vector<NodeId> lost;
  void serialize(auto& archive) { archive(route, members, handoff, moves, lost); }
};

struct DestinationMap {
  StreamOptions options;
  CatalogVersion created;
  std::vector<PartitionMap> partitions;
  /// A state has this, and no bindings.
  std::optional<ProgramBinding> program;

  [[nodiscard]] DestinationKind kind() const {
    return program ? DestinationKind::state : DestinationKind::stream;
  }
  void serialize(auto& archive) { archive(options, created, partitions, program); }
};

struct ClusterMap {
  CatalogVersion version;
  /// The version at which bindings last changed.
  CatalogVersion bindings;
  std::uint64_t max_message_bytes = 0;
  std::vector<NodeMap> nodes;
  PartitionMap catalog;
  /// Sorted by name.
  std::vector<DestinationMap> destinations;
  std::string namespace_name;
  bool settled = false;
  void serialize(auto& archive) {
    archive(version, bindings, max_message_bytes, nodes, catalog, destinations, namespace_name,
            settled);
  }
};

}  // namespace weir::wire
