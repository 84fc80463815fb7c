#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/base/caps.h"
#include "core/storage/table/sizes.h"
#include "core/wire/protocol.h"
#include "weir/program.h"
#include "weir/types.h"

namespace weir::node {

inline constexpr std::size_t kMaxMessageLimit = std::size_t{64} << 20U;

/// Input past one of these is refused with a message that names it.
struct Limits {
  /// A message's payload, key and headers together. At most `kMaxMessageLimit`.
  std::size_t max_message_bytes = std::size_t{8} << 20U;
  std::size_t max_connections = 10'000;
  /// Beyond those: room for peers, for handshakes, and for telling a client that there is no room.
  std::size_t spare_connections = 512;
  /// Per connection. At this number the node stops reading from it.
  std::size_t max_requests_in_flight = 1024;
  /// Per connection: its requests in flight and its unsent replies. Likewise.
  std::size_t max_buffered_bytes = std::size_t{32} << 20U;
  /// The same over all clients, with the frames that they have sent in part. See `Budget`.
  std::size_t max_total_buffered_bytes = std::size_t{256} << 20U;
  /// What may wait on the node for one subscriber. Past this its subscription ends.
  std::size_t max_subscription_bytes = std::size_t{32} << 20U;
};

/// Settings that change a node's speed and memory, never its answers. Nodes may differ in them.
struct Tuning {
  /// The node's one periodic timer. Nodes and busy leaders send heartbeats at this interval.
  Duration tick = std::chrono::milliseconds(100);
  /// A follower campaigns after one to two times this without a leader. At least 4 ticks.
  Duration election_timeout = std::chrono::milliseconds(700);
  /// A link to a peer is dialled again, and a transfer begun again, after this much silence.
  Duration link_timeout = std::chrono::seconds(3);
  /// A client's connection is closed after this much silence. Clients ping twice a second.
  Duration client_timeout = std::chrono::seconds(60);
  /// A tracker loses its claim after this much silence on its connection. At least a second.
  Duration claim_timeout = std::chrono::seconds(10);
  /// A node that has had no news of the catalog for this long refuses publishes.
  Duration catalog_timeout = std::chrono::seconds(30);
  /// A handoff whose source has been frozen for this long thaws it and begins again.
  Duration freeze_timeout = std::chrono::seconds(5);
  /// A clean stop ends after this long, whatever is left to do.
  Duration stop_timeout = std::chrono::seconds(5);
  /// A node that has been down for this long has its replicas rebuilt on others, if there are any.
  Duration replace_after = std::chrono::minutes(10);

  /// A file of the write-ahead log is closed once it has reached this size. At least 1024.
  std::uint64_t log_file_bytes = std::uint64_t{16} << 20U;
  /// Replicas take checkpoints to keep the log at about this many files. At least 1.
  std::uint32_t log_files = 4;
  /// Applied entries kept in memory for lagging followers, shared among the node's replicas.
  std::size_t trailing_log_bytes = std::size_t{32} << 20U;
  /// A leader refuses writes while this much of its log is not yet applied.
  std::size_t max_unapplied_bytes = std::size_t{32} << 20U;
  /// The size of one message of entries, or one chunk of a snapshot. At least 1.
  std::size_t transfer_chunk_bytes = std::size_t{1} << 20U;

  /// The sizes of the tables, and the replicated caps, of the partitions that this node leads.
  table::Sizes table{};
  /// The pages of tables that are kept in memory.
  std::size_t table_cache_bytes = std::size_t{128} << 20U;
  /// With more than this in all memtables, the node's leaders flush theirs early.
  std::size_t unflushed_bytes = std::size_t{32} << 20U;

  /// With less free space than this, the node's partitions refuse clients' writes and it takes no
  /// copies. The rest is for entries already accepted, checkpoints, deletes and handoffs.
  std::uint64_t reserve_bytes = std::uint64_t{256} << 20U;
  /// The node checks all its segments, a chunk each tick, at its start and after each such pause.
  Duration scrub_interval = std::chrono::hours(1);

  Caps caps{};
};

struct Peer {
  NodeId id;
  std::string address;
};

struct NodeConfig {
  NodeId id{1};
  std::string listen = "127.0.0.1:7420";
  /// Where clients are told to find this node. Empty means its entry in `peers`, else `listen`.
  std::string advertise{};
  /// The founders, this node included. With neither this nor `join`, it founds a cluster alone.
  std::vector<Peer> peers{};
  Limits limits{};
  Tuning tuning{};
  /// Instead of `peers`: any node of a cluster that this one is to become part of.
  std::string join{};
  /// A partition's replicas go to different zones where they can.
  std::string zone{};
  Programs programs{};
  /// The network proves identities, so a peer's must be "node-ID".
  bool peers_prove_identity = false;
  /// While no user is defined, a client needs no certificate.
  bool admit_anonymous = true;
};

/// Checks what can be checked without a disk or a network. `Node` does this too.
Result<void> validate(const NodeConfig& config);

}  // namespace weir::node
