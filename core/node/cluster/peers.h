#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/base/trace.h"
#include "core/consensus/group.h"
#include "core/consensus/slowdown.h"
#include "core/node/cluster/gate.h"
#include "core/node/cluster/peer_protocol.h"
#include "core/node/config.h"
#include "core/wire/dialer.h"

namespace weir::node {

/// The other nodes: what they have said of themselves, and this node's links to them. Links only
/// carry frames out; what comes in arrives as sessions.
///
/// It links to the configured peers, to the catalog's nodes, and for a while to any node that dials
/// this one. So a node that was away finds its cluster again through any member.
class Peers {
 public:
  struct Events {
    /// A link has come up.
    std::function<void(NodeId)> opened;
    /// Most of the cluster's nodes say that they belong to another.
    std::function<void(const Error&)> outvoted;
    /// A dial has failed, or a link has broken.
    std::function<void(NodeId)> closed = [](NodeId) {};
    /// This node is a cluster of its own, and a node of another cluster counts it as a member.
    std::function<void(const wire::PeerIdentity&)> claimed = [](const wire::PeerIdentity&) {};
    /// How far this node's log is durable.
    std::function<LogMark()> mark = [] { return LogMark(); };
  };

  /// A node whose heartbeats are arriving.
  struct Heard {
    std::shared_ptr<const wire::PeerIdentity> identity;
    ClusterId cluster;
    Condition condition;
    MonotonicTime when;
  };

  Peers(Environment environment, const NodeConfig& config, trace::Tracer tracer, Gate& gate,
        wire::PeerIdentity self, Events events);

  void follow(const catalog::Catalog& catalog);
  /// Dials the links that are down, and closes the silent ones. The node has this many replicas.
  void tick(std::size_t replicas = 0);

  /// False if the frame was dropped: the link is down, or too much waits on it.
  bool send(NodeId to, const PeerFrame::Body& body);
  [[nodiscard]] bool reaches(NodeId node) const;
  /// The link's version of the protocol. Zero while it is down.
  [[nodiscard]] std::uint32_t version(NodeId node) const;
  /// Bytes that wait on the link.
  [[nodiscard]] std::size_t backlog(NodeId node) const;
  [[nodiscard]] std::vector<NodeId> all() const;

  /// Another node has dialled this one.
  Result<void> admit(const wire::PeerIdentity& peer);
  /// Fails if the sender belongs to another cluster.
  Result<void> on_heartbeat(const std::shared_ptr<const wire::PeerIdentity>& from,
                            ClusterId cluster, const Heartbeat& heartbeat);
  void on_leaving(NodeId node);
  /// Whether the node has said lately that it is stopping, and has not dialled since.
  [[nodiscard]] bool leaving(NodeId node) const;
  /// Null unless the node has been heard lately.
  [[nodiscard]] const Heard* heard(NodeId node) const;
  /// Null unless the member's node has been heard lately, and runs with that data directory.
  [[nodiscard]] const Heard* heard(Member member) const;
  /// How long the node has been silent. For a node never heard, how long this node has known of it.
  [[nodiscard]] Duration silence(NodeId node) const;
  /// As `partition::Transport::contact`.
  [[nodiscard]] std::optional<consensus::Contact> contact(Member member) const;
  /// Where clients find a node, as far as this one knows. Empty if it does not.
  [[nodiscard]] std::string client_address(NodeId node) const;
  [[nodiscard]] const wire::PeerIdentity& self() const { return self_; }
  [[nodiscard]] Gate& gate() const { return gate_; }
  [[nodiscard]] const Caps& caps() const { return config_.tuning.caps; }

 private:
  struct Link {
    std::unique_ptr<wire::Dialer> dialer;
    /// The peer's address, as the peer or the catalog last gave it.
    std::string address;
    MonotonicTime created;
    std::optional<Heard> heard;
    std::optional<MonotonicTime> leaving;
    /// The cluster that the peer last claimed, if that is not ours.
    ClusterId foreign;
    /// The last dial of this address has ended.
    bool failed = false;
    bool member = false;
    MonotonicTime wanted;
    /// When the newer of the two connections with the peer came into use.
    MonotonicTime connected;
    /// The last two notices about the link, so that the log does not repeat them.
    std::pair<std::string, std::optional<std::string>> notices;
  };

  /// An empty address leaves the known one.
  Link& link_to(NodeId node, const std::string& address);
  void aim(NodeId node, Link& link, const std::string& address);
  /// Does nothing while the link is open or being dialled.
  void dial(NodeId node, Link& link);
  void on_open(NodeId node, const wire::Welcome& welcome);
  Result<void> check_cluster(NodeId node, ClusterId cluster);
  void notice(NodeId node, trace::Level level, std::string text);

  Environment environment_;
  const NodeConfig& config_;
  trace::Tracer tracer_;
  Gate& gate_;
  wire::PeerIdentity self_;
  ClusterId ancestor_;
  Events events_;
  /// The link to `NodeConfig::join` is that of node zero.
  std::map<NodeId, Link> links_;
  consensus::Slowdown slowdown_{config_.tuning.tick};
  std::optional<MonotonicTime> ticked_;
  /// That of `slowdown_`, as of the last tick.
  int factor_ = 1;
};

}  // namespace weir::node
