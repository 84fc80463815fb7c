#pragma once

// What a node tells those who watch it.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/base/footprint.h"
#include "core/partition/machine.h"
#include "core/wire/session_counts.h"
#include "weir/queue.h"

namespace weir::node {

/// Counts since the node's start. Each grows once for a request or a connection, never for a
/// message.
struct Traffic {
  std::uint64_t requests = 0;
  std::uint64_t request_bytes = 0;
  std::uint64_t response_bytes = 0;
  /// Acknowledged, and not as replays.
  std::uint64_t writes = 0;
  std::uint64_t written_bytes = 0;
  /// Sent on to another node.
  std::uint64_t redirects = 0;
  std::map<ErrorCode, std::uint64_t> refusals;
  /// Connections that were turned away at the limit, and those that were closed for memory.
  std::uint64_t turned_away = 0;
  std::uint64_t shed = 0;
  /// Connections of nodes that have not been admitted, or have been removed.
  std::uint64_t refused_peers = 0;
};

struct QueueReading {
  std::string namespace_name;
  std::string name;
  QueueCounts counts;
};

/// Of one partition.
struct ConsumerReading {
  std::string namespace_name;
  std::string stream;
  partition::ConsumerLag lag;
};

/// Of one namespace, as far as the node leads its partitions.
struct NamespaceReading {
  std::optional<partition::TimerCounts> timers{};
  /// All that its `$error` has ever stored.
  std::optional<std::uint64_t> handler_failures{};
};

struct SessionStoreReading {
  std::string namespace_name;
  wire::SessionCounts counts;
};

/// Of all the node's tables together. The last three count since the node's start.
struct TableReading {
  std::uint64_t cache_bytes = 0;
  std::uint64_t unflushed_bytes = 0;
  std::uint64_t pages_read = 0;
  std::uint64_t bytes_flushed = 0;
  std::uint64_t bytes_merged = 0;
};

struct Readings {
  Traffic traffic;
  Footprint footprint;
  TableReading tables;
  std::uint64_t published = 0;
  std::uint64_t elections_won = 0;
  std::uint64_t bytes_sideloaded = 0;
  std::uint64_t bytes_withdrawn = 0;
  std::uint64_t clients = 0;

  /// The other nodes of the catalog, and the protocol's version on the link to each: zero if down.
  std::map<NodeId, std::uint32_t> links;
  std::uint64_t replicas = 0;
  std::uint64_t leaders = 0;
  /// Replicas that know no leader or do not keep up, and those with a file that awaits repair.
  std::uint64_t behind = 0;
  std::uint64_t damaged = 0;
  /// Replicas that the node cannot use: damaged, outvoted, or with a program that has changed.
  std::uint64_t lost = 0;
  /// The most entries that a follower of one of its leaders lacks.
  std::uint64_t lag = 0;
  /// What its leaders have yet to ship to other partitions, without dead letters.
  std::uint64_t outbox_bytes = 0;
  /// In the whole cluster: handoffs, and partitions with a replica that is down or missing.
  std::uint64_t handoffs = 0;
  std::uint64_t underreplicated = 0;
  /// Partitions with fewer replicas than the cluster has room for, while all its nodes are up.
  std::uint64_t due_to_grow = 0;
  bool leads_catalog = false;
  bool disk_full = false;
  /// The queues, as far as this node leads their partitions.
  std::vector<QueueReading> queues;
  /// The session stores that this node leads.
  std::vector<SessionStoreReading> session_stores;
  std::vector<ConsumerReading> consumers;
  std::map<std::string, NamespaceReading> namespaces;
};

}  // namespace weir::node
