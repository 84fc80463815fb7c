#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/base/trace.h"
#include "core/broker/config.h"
#include "core/broker/peer_protocol.h"
#include "core/wire/dialer.h"

namespace weir::broker {

/// This node's links to the others. They only carry frames out; what comes in arrives as sessions.
class Peers {
 public:
  /// `opened` is called each time a link comes up.
  Peers(Environment environment, const NodeConfig& config, trace::Tracer tracer,
        wire::PeerIdentity self, std::function<void(NodeId)> opened);

  /// False if the frame was dropped: the link is down, or too much waits on it.
  bool send(NodeId to, const PeerFrame& frame);
  [[nodiscard]] bool reaches(NodeId node) const;
  /// Dials the links that are down, and closes the silent ones.
  void tick();

  /// Another node has dialled this one. Refuses it unless it was configured as part of the cluster.
  Result<void> admit(const wire::PeerIdentity& peer);
  /// Where clients find each node.
  [[nodiscard]] std::vector<wire::NodeAddress> addresses() const;

 private:
  struct Link {
    std::unique_ptr<wire::Dialer> dialer;
    std::string client_address;
    /// What the log last said about it, so that it says each thing once.
    std::string last_notice;
  };

  void on_open(NodeId node, const wire::Welcome& welcome);
  void notice(NodeId node, trace::Level level, std::string text);

  const NodeConfig& config_;
  trace::Tracer tracer_;
  wire::PeerIdentity self_;
  std::function<void(NodeId)> opened_;
  std::map<NodeId, Link> links_;
};

}  // namespace weir::broker
