#pragma once

// What a client needs of the catalog to route within one namespace.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/ids.h"
#include "core/wire/state.h"
#include "weir/cluster.h"
#include "weir/queue.h"
#include "weir/users.h"

namespace weir {

void serialize(auto& archive, Grant& grant) {
  archive(grant.right, grant.namespace_name, grant.filter);
}

void serialize(auto& archive, User& user) { archive(user.name, user.home, user.grants); }

void serialize(auto& archive, UserInfo& info) { archive(info.user, info.has_password); }

}  // namespace weir

namespace weir::wire {

enum class DestinationKind : std::uint8_t { stream, state, queue, session_store, groups, schedule };

inline std::string_view to_string(DestinationKind kind) {
  if (kind == DestinationKind::queue) return "queue";
  if (kind == DestinationKind::session_store) return "MQTT session store";
  if (kind == DestinationKind::groups) return "register of Kafka groups";
  if (kind == DestinationKind::schedule) return "schedule";
  return kind == DestinationKind::state ? "state" : "stream";
}

/// Whether the broker makes destinations of this kind, to keep what belongs to all of a
/// namespace's users.
inline bool is_brokers_own(DestinationKind kind) {
  return kind == DestinationKind::session_store || kind == DestinationKind::groups ||
         kind == DestinationKind::schedule;
}

/// How long, and how many, ids a destination's partitions remember. The catalog decides, and each
/// partition follows in its own log.
struct ReceiptLimits {
  /// Zero for as long as what the id wrote is kept, and at least `kDefaultRetryWindow`.
  Duration window{};
  /// Zero for no limit.
  std::uint32_t capacity = 0;
  /// Grows with each change.
  std::uint64_t revision = 0;
  void serialize(auto& archive) { archive(window, capacity, revision); }
};

inline constexpr Duration kDefaultRetryWindow = std::chrono::days(7);

/// For how long after its first try a request may be tried again.
inline Duration retry_window(Duration receipt_window) {
  return receipt_window > Duration() ? receipt_window : kDefaultRetryWindow;
}

/// The options that destinations of every kind have.
struct Shape {
  std::string name;
  /// A state has none.
  std::vector<std::string> bindings;
  std::uint32_t partitions = 1;
  std::uint32_t replicas = 0;
  Duration receipt_window{};
  std::uint32_t receipt_capacity = 0;
  std::uint64_t segment_bytes = 0;
  void serialize(auto& archive) {
    archive(name, bindings, partitions, replicas, receipt_window, receipt_capacity, segment_bytes);
  }
};

/// The options of a stream or a queue that its machine applies. The catalog decides, and each
/// partition follows in its own log.
struct Rules {
  /// Grows with each change.
  std::uint64_t revision = 0;
  Duration retention{};
  std::uint64_t max_bytes = 0;
  Duration ack_timeout{};
  std::uint32_t max_deliveries = 0;
  std::uint64_t max_messages = 0;
  WhenFull when_full = WhenFull::refuse;
  /// Never changes.
  bool ordered = false;
  /// A stream's number of partitions, once some have been added. Otherwise zero.
  std::uint32_t partitions = 0;
  /// Unless zero, a stream's segment ends at this size or age, if it has not ended before.
  std::uint64_t segment_bytes = 0;
  Duration segment_age{};

  friend bool operator==(const Rules&, const Rules&) = default;
  void serialize(auto& archive) {
    archive(revision, retention, max_bytes, ack_timeout, max_deliveries, max_messages, when_full,
            ordered, partitions, segment_bytes, segment_age);
  }
};

/// The settings that Kafka's clients have given a stream, as they wrote them. Only the front end
/// reads them.
using KafkaSettings = std::map<std::string, std::string>;

struct NodeMap {
  NodeId id;
  std::string address;
  std::string zone;
  NodeState state = NodeState::active;
  std::uint32_t replicas = 0;
  /// The address for Kafka's clients, as in the node's `NodeProfile`.
  std::string kafka{};
  void serialize(auto& archive) { archive(id, address, zone, state, replicas, kafka); }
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
  DestinationKind kind = DestinationKind::stream;
  Shape options;
  Rules rules;
  /// The version at which the destination was made, which tells it from any other that has had its
  /// name.
  CatalogVersion created;
  /// The version at which its bindings, or the number of its partitions, last changed.
  CatalogVersion rebound;
  std::vector<PartitionMap> partitions;
  /// Set only for a state.
  std::optional<ProgramBinding> program;
  /// The destination has fewer replicas than the default, and it is not known whether anyone chose
  /// that.
  bool left_short = false;
  /// The numbers of partitions that a stream has had before, oldest first.
  std::vector<std::uint32_t> earlier_partitions{};
  KafkaSettings kafka{};
  /// `ClusterMap::deletions` when the destination was made.
  std::uint64_t deletions = 0;
  void serialize(auto& archive) {
    archive(kind, options, rules, created, rebound, partitions, program, left_short,
            earlier_partitions, kafka, deletions);
  }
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
  /// No move is going on or due.
  bool at_rest = false;
  /// In all namespaces, the partitions with fewer replicas than they are meant to have.
  std::uint32_t short_partitions = 0;
  /// How many destinations have ever been deleted, in all namespaces.
  std::uint64_t deletions = 0;
  void serialize(auto& archive) {
    archive(version, bindings, max_message_bytes, nodes, catalog, destinations, namespace_name,
            at_rest, short_partitions, deletions);
  }
};

}  // namespace weir::wire
