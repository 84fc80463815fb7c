#pragma once

#include <cstddef>
#include <functional>
#include <optional>

#include "core/base/caps.h"
#include "core/consensus/group.h"
#include "core/partition/messages.h"
#include "core/storage/wal.h"

namespace weir::partition {

/// Every partition's log starts here.
inline constexpr LogPosition kLogOrigin{LogIndex(1), Term(1)};

/// Names a client's connection to this node.
using SessionId = Number<struct SessionIdTag>;

/// Answers a client's request. Called once.
using Reply = std::function<void(wire::ResponseBody)>;

/// Carries messages to the replicas of any node, including this node.
class Transport : public Interface {
 public:
  /// The message may be lost, and is never delivered from inside this call.
  virtual void send(NodeId to, Envelope&& envelope) = 0;
  /// This node leads the group, and its outbox is not empty.
  virtual void has_outbox_records(GroupId /*group*/) {}
  /// Whether a message sent now has a chance.
  [[nodiscard]] virtual bool reaches(NodeId node) const = 0;
  /// Whether the node is reachable, and has not said that it is stopping.
  [[nodiscard]] virtual bool stays(NodeId node) const { return reaches(node); }
  /// Whether this node has just started, and may yet learn from a peer that it has lost writes.
  [[nodiscard]] virtual bool awaits_peers() const { return false; }
  /// Nothing if the member's node has not been heard, or runs with another data directory.
  [[nodiscard]] virtual std::optional<consensus::Contact> contact(Member member) const = 0;
  /// Whether the node has said lately that its disk is into its reserve.
  [[nodiscard]] virtual bool disk_full(NodeId node) const = 0;
  /// Whether the node has said lately that it cannot use its replica of the group.
  [[nodiscard]] virtual bool has_lost(NodeId node, GroupId group) const = 0;
  /// How long the node's log takes to sync, as the node last reported.
  [[nodiscard]] virtual Duration sync_time(NodeId /*node*/) const { return {}; }
};

/// How much of the node's shared limits its replicas use.
struct Usage {
  std::size_t replicas = 0;
  std::size_t snapshot_fetches = 0;
  /// Bytes of applied entries that are kept in memory.
  std::uint64_t trailing_bytes = 0;
  table::Memory tables{};
  /// Counters for the operator, without limits: messages that leaders have stored, and terms led.
  std::uint64_t published = 0;
  std::uint64_t elections_won = 0;
};

/// What the replicas of one node share. `node::Tuning` describes the settings.
struct Context {
  Environment environment;
  trace::Tracer tracer;
  storage::Volume& volume;
  storage::Wal& wal;
  Transport& transport;
  Usage& usage;
  MachineLoader load_machine;
  NodeId self;

  Duration tick{};
  Duration election_timeout{};
  Duration link_timeout{};
  std::size_t max_message_bytes = 0;
  std::size_t max_unapplied_bytes = 0;
  std::size_t chunk_bytes = 1;
  std::size_t trailing_bytes = 0;
  table::Sizes table_sizes{};
  std::size_t unflushed_bytes = 0;
  const Caps& caps = volume.caps();

  [[nodiscard]] MonotonicTime now() const { return environment.clock.now(); }

  /// The disk has fallen far behind. Until it catches up, the node takes on no more entries.
  [[nodiscard]] bool disk_saturated() const {
    return wal.backlog() + volume.bytes_being_written() > caps.disk_backlog_bytes;
  }
};

}  // namespace weir::partition
