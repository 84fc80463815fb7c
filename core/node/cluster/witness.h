#pragma once

// Raft is safe only while no node forgets a vote or an entry. A directory that was replaced by an
// older copy of itself has forgotten both, and looks sound. Only its peers can tell.
//
// Every frame between nodes says how far its sender's log is durable, and the receiver stores that.
// So whoever has had a promise from a node knows a mark that covers it. A node whose log does not
// reach that mark is not listened to, and learns from the next heartbeat that it must be rebuilt.

#include <set>

#include "core/node/cluster/peer_protocol.h"
#include "core/node/config.h"
#include "core/storage/wal.h"

namespace weir::node {

class Witness {
 public:
  Witness(Clock& clock, storage::Wal& wal, Member self) : clock_(clock), wal_(wal), self_(self) {}

  /// At a start: the peers that may have seen this node further on get this long to say so.
  void await(const catalog::Catalog& catalog, Duration limit);
  /// The peer has sent a heartbeat, or cannot be reached.
  void stop_awaiting(NodeId peer) { awaited_.erase(peer); }
  /// While this is true the node takes no part in consensus. Otherwise two nodes that have both
  /// forgotten could elect one of themselves.
  [[nodiscard]] bool awaits_peers() const { return !awaited_.empty() && clock_.now() < deadline_; }

  /// Records a frame's mark and returns true, unless the sender has forgotten something.
  bool trust(const wire::PeerIdentity& peer, LogMark mark);
  /// How far this node has seen that node's log come, to be sent in a heartbeat.
  [[nodiscard]] storage::Witnessed seen_of(NodeId node) const;
  /// Whether a peer's heartbeat shows that this node has forgotten something.
  [[nodiscard]] bool convicts(const storage::Witnessed& seen) const;
  void follow(const catalog::Catalog& catalog);

 private:
  Clock& clock_;
  storage::Wal& wal_;
  Member self_;
  std::set<NodeId> awaited_;
  MonotonicTime deadline_;
};

}  // namespace weir::node
