#pragma once

// The commands that clients write to the catalog's partition. The result of each is the
// `CatalogVersion` that holds the change. A handoff's id is the version at which it began.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/secrets.h"
#include "core/wire/cluster_map.h"

namespace weir {

void serialize(auto& archive, StreamOptions& options) {
  archive(options.name, options.bindings, options.partitions, options.replicas,
          options.receipt_window, options.receipt_capacity, options.segment_bytes,
          options.retention, options.max_bytes);
}

void serialize(auto& archive, QueueOptions& options) {
  archive(options.name, options.bindings, options.ack_timeout, options.max_deliveries,
          options.max_messages, options.when_full, options.replicas, options.receipt_window,
          options.receipt_capacity, options.segment_bytes, options.partitions, options.ordered);
}

void serialize(auto& archive, StreamUpdate& update) {
  archive(update.bindings, update.retention, update.max_bytes, update.replicas,
          update.receipt_window, update.receipt_capacity, update.partitions);
}

void serialize(auto& archive, QueueUpdate& update) {
  archive(update.bindings, update.ack_timeout, update.max_deliveries, update.max_messages,
          update.when_full, update.replicas, update.receipt_window, update.receipt_capacity);
}

void serialize(auto& archive, StateUpdate& update) {
  archive(update.replicas, update.receipt_window, update.receipt_capacity);
}

void serialize(auto& archive, StateOptions& options) {
  archive(options.name, options.program, options.version, options.partitions, options.replicas,
          options.receipt_window, options.receipt_capacity);
}

}  // namespace weir

namespace weir::wire {

/// The most partitions that one destination may have.
inline constexpr std::uint64_t kMaxPartitions = 1024;
inline constexpr Duration kCatalogReceiptWindow = std::chrono::minutes(10);

struct DestinationName {
  std::string namespace_name;
  std::string name;

  friend auto operator<=>(const DestinationName&, const DestinationName&) = default;
  void serialize(auto& archive) { archive(namespace_name, name); }
};

/// Changes what only Kafka's clients can set of a stream. What is absent stays as it is.
struct KafkaUpdate {
  /// For `KafkaSettings`. An empty value removes the setting.
  KafkaSettings settings{};
  /// As in `Rules`.
  std::optional<std::uint64_t> segment_bytes{};
  std::optional<Duration> segment_age{};
  void serialize(auto& archive) { archive(settings, segment_bytes, segment_age); }
};

// These act within one namespace.

struct CreateStream {
  std::string namespace_name;
  StreamOptions options;
  KafkaUpdate kafka{};
  void serialize(auto& archive) { archive(namespace_name, options, kafka); }
};

struct CreateState {
  std::string namespace_name;
  StateOptions options;
  void serialize(auto& archive) { archive(namespace_name, options); }
};

struct CreateQueue {
  std::string namespace_name;
  QueueOptions options;
  void serialize(auto& archive) { archive(namespace_name, options); }
};

struct UpdateDestination {
  std::string namespace_name;
  std::string name;
  /// In the order of `DestinationKind`.
  std::variant<StreamUpdate, StateUpdate, QueueUpdate> update;
  KafkaUpdate kafka{};
  void serialize(auto& archive) { archive(namespace_name, name, update, kafka); }
};

/// Makes those of `kLogNames` that are missing.
struct OpenLogs {
  std::string namespace_name;
  /// The retention of a new `$query` and `$result`.
  Duration brief_retention{};
  void serialize(auto& archive) { archive(namespace_name, brief_retention); }
};

/// Makes the namespace's schedule, unless it has one.
struct OpenSchedule {
  std::string namespace_name;
  void serialize(auto& archive) { archive(namespace_name); }
};

/// Makes the namespace's session store, unless it has one.
struct OpenSessionStore {
  std::string namespace_name;
  std::uint64_t max_backlog_messages = 0;
  std::uint64_t max_bytes = 0;
  std::uint64_t segment_bytes = 0;
  void serialize(auto& archive) {
    archive(namespace_name, max_backlog_messages, max_bytes, segment_bytes);
  }
};

/// Sets the limits of the namespace's session store, and makes the store if need be. What is absent
/// stays as it is, and zero lifts a limit.
struct UpdateSessionStore {
  std::string namespace_name;
  std::optional<std::uint64_t> max_backlog;
  std::optional<Duration> session_expiry;
  void serialize(auto& archive) { archive(namespace_name, max_backlog, session_expiry); }
};

/// Makes the namespace's register of Kafka groups, unless it has one.
struct OpenGroups {
  std::string namespace_name;
  void serialize(auto& archive) { archive(namespace_name); }
};

struct Rebind {
  std::string namespace_name;
  std::string name;
  std::string filter;
  bool bound = true;
  void serialize(auto& archive) { archive(namespace_name, name, filter, bound); }
};

struct DeleteDestination {
  std::string namespace_name;
  std::string name;
  DestinationKind kind = DestinationKind::stream;
  void serialize(auto& archive) { archive(namespace_name, name, kind); }
};

struct UpgradeState {
  std::string namespace_name;
  std::string name;
  /// Absent retires the previous version instead.
  std::optional<std::uint32_t> version;
  void serialize(auto& archive) { archive(namespace_name, name, version); }
};

struct BeginHandoff {
  std::string namespace_name;
  std::string name;
  std::uint32_t partition = 0;
  std::vector<NodeId> to;
  void serialize(auto& archive) { archive(namespace_name, name, partition, to); }
};

struct AbortHandoff {
  std::string namespace_name;
  std::string name;
  std::uint32_t partition = 0;
  void serialize(auto& archive) { archive(namespace_name, name, partition); }
};

// These act on the whole cluster.

struct AddNode {
  NodeId node;
  std::string address;
  void serialize(auto& archive) { archive(node, address); }
};

/// From now on, the node is whoever proves this public key.
struct AdmitNode {
  NodeId node;
  std::string key;
  void serialize(auto& archive) { archive(node, key); }
};

struct DrainNode {
  NodeId node;
  bool then_remove = false;
  void serialize(auto& archive) { archive(node, then_remove); }
};

struct AddUser {
  User user;
  std::optional<Verifier> password;
  void serialize(auto& archive) { archive(user, password); }
};

/// Adds or replaces all of the users, or none.
struct AddUsers {
  struct Entry {
    User user;
    std::optional<Verifier> password{};
    /// The user must exist, and `password` is ignored.
    bool keeps_password = false;
    void serialize(auto& archive) { archive(user, password, keeps_password); }
  };

  std::vector<Entry> entries;
  void serialize(auto& archive) { archive(entries); }
};

struct RemoveUser {
  std::string name;
  /// Must be true in a new command. The log of version 0.1 may hold one that removed the last user,
  /// and must be replayed as it was.
  bool spares_last = false;
  void serialize(auto& archive) { archive(name, spares_last); }
};

using AdminCommand =
    std::variant<CreateStream, DeleteDestination, BeginHandoff, AbortHandoff, CreateState,
                 UpgradeState, AddNode, DrainNode, AddUser, RemoveUser, CreateQueue,
                 UpdateDestination, Rebind, OpenLogs, OpenSessionStore, OpenGroups, AdmitNode,
                 AddUsers, UpdateSessionStore, OpenSchedule>;

/// Null if the command acts on the whole cluster.
inline std::string* namespace_of(AdminCommand& command) {
  return std::visit(
      [](auto& specific) -> std::string* {
        if constexpr (requires { specific.namespace_name; }) return &specific.namespace_name;
        return nullptr;
      },
      command);
}

}  // namespace weir::wire
