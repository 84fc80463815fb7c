#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/node/cluster/peers.h"
#include "core/node/disk/data_directory.h"
#include "core/partition/context.h"

namespace weir::node {

/// This node's copy of the catalog: how it is founded, how it spreads from node to node, how it is
/// stored, and the maps that clients get from it.
///
/// A change goes to a peer as a delta, if the peer's heartbeats say that it takes them. A peer to
/// whose copy a delta does not fit stops saying so, and is then sent the whole catalog.
///
/// Founding needs every listed node, so that a wiped one cannot look like a first boot.
class CatalogView {
 public:
  struct Events {
    /// There is a newer catalog.
    Callback adopted;
    /// This catalog has become durable here. Left out if it asks for the same replicas as the last.
    std::function<void(const catalog::Catalog&)> stored;
    /// Fills in the rest of a heartbeat to that node.
    std::function<void(NodeId, Heartbeat&)> beating;
  };

  CatalogView(Clock& clock, const NodeConfig& config, trace::Tracer tracer, storage::Volume& volume,
              Peers& peers, Events events);

  void start(std::optional<catalog::Catalog> recovered, CatalogBase base);
  /// Takes a committed catalog of this cluster if it is newer, and tells the other nodes.
  void offer(const catalog::Catalog& catalog);
  /// This node's catalog is the latest right now.
  void vouch();
  void tick();

  void on_link_opened(NodeId node);
  void on_heartbeat(NodeId from, const Heartbeat& heartbeat);
  void on_catalog(catalog::Catalog catalog);
  void on_delta(NodeId from, const CatalogDelta& news);

  /// Only once there is a catalog.
  void get_map(wire::GetMap request, partition::Reply reply);
  /// The answer to a write that was routed under these bindings, if it must be refused.
  [[nodiscard]] std::optional<wire::ResponseBody> check_bindings(CatalogVersion bindings) const;
  /// Zero until the node is part of a cluster.
  [[nodiscard]] ClusterId cluster() const { return catalog_ ? catalog_->cluster : ClusterId(); }
  /// Null until the node is part of a cluster.
  [[nodiscard]] const std::shared_ptr<const catalog::Catalog>& catalog() const { return catalog_; }
  /// Null for the catalog's own partition, and for an unknown one. The result lasts until the next
  /// catalog is adopted.
  [[nodiscard]] const catalog::Owner* owner_of(PartitionId partition) const;
  /// Whether the node has had news of the catalog lately.
  [[nodiscard]] bool fresh() const;
  /// Why the node cannot serve, while its copy is not `fresh`.
  [[nodiscard]] Error unready() const;

 private:
  struct MapRequest {
    wire::GetMap request;
    partition::Reply reply;
    MonotonicTime wait_until;
  };

  /// What has been put on the link to a peer.
  struct Sent {
    CatalogVersion whole;
    CatalogVersion delta;
    /// As the peer's last heartbeat said.
    bool takes_deltas = false;
  };

  void adopt(catalog::Catalog catalog);
  void store();
  void try_founding();
  void take_effect();
  void send_heartbeat(NodeId to);
  void send_catalog(NodeId to);
  void answer_map_requests();
  [[nodiscard]] wire::ResponseBody map_reply(const wire::GetMap& request) const;
  [[nodiscard]] std::vector<NodeId> absent_founders() const;

  Clock& clock_;
  const NodeConfig& config_;
  trace::Tracer tracer_;
  storage::Volume& volume_;
  Peers& peers_;
  Events events_;

  std::shared_ptr<const catalog::Catalog> catalog_;
  catalog::Owners owners_;
  /// From the copy before this one. A node without peers makes none.
  std::optional<CatalogDelta> delta_;
  /// The newest version whose delta did not fit this node's copy.
  CatalogVersion missed_;
  CatalogBase base_;
  bool storing_ = false;
  /// The last catalog that this run has stored.
  std::shared_ptr<const catalog::Catalog> stored_;
  /// When its catalog was last known to be the latest.
  std::optional<MonotonicTime> news_;
  std::map<NodeId, Sent> sent_;
  std::vector<MapRequest> map_requests_;
  Lifetime lifetime_;
};

}  // namespace weir::node
