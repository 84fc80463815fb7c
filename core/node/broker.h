#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/node/clients/sessions.h"
#include "core/node/cluster/catalog_view.h"
#include "core/node/cluster/controller.h"
#include "core/node/cluster/latest_bindings.h"
#include "core/node/cluster/witness.h"
#include "core/node/live/subscriptions.h"
#include "core/node/replicas.h"
#include "core/node/shipper.h"
#include "core/node/shutdown.h"

namespace weir::node {

/// A node that has recovered its disk. It joins the parts: it takes each request and each peer's
/// message to the part that it is for, and gives them all their ticks.
///
/// It fails the volume as `corrupt` if a peer has seen the directory further on, and as
/// `superseded` if the node has founded a cluster that holds nothing and belongs to another.
class Broker final : Sessions::Handler, partition::Transport {
 public:
  Broker(Environment environment, const NodeConfig& config, trace::Tracer tracer,
         storage::Volume& volume, storage::Wal& wal, Gate& gate, wire::PeerIdentity self);

  Result<void> start(std::optional<catalog::Catalog> catalog, CatalogBase base,
                     const storage::Recovered& recovered);
  void accept(std::unique_ptr<Socket> socket) { sessions_.accept(std::move(socket)); }
  /// As `Node::stop`.
  void stop(Callback done);
  void on_log_rolled() { replicas_.take_checkpoints(); }
  [[nodiscard]] const Replicas& replicas() const { return replicas_; }
  [[nodiscard]] Subscriptions& subscriptions() { return subscriptions_; }
  [[nodiscard]] const Access& access() const { return access_; }
  [[nodiscard]] const wire::NodeProfile& profile() const { return peers_.self().profile; }
  [[nodiscard]] const Peers& peers() const { return peers_; }
  [[nodiscard]] bool fresh() const { return view_.fresh(); }
  [[nodiscard]] bool stays(NodeId node) const override;
  [[nodiscard]] bool awaits_peers() const override { return witness_.awaits_peers(); }
  [[nodiscard]] Footprint footprint() const;
  // broker_readings.cpp: as in `Node`.
  [[nodiscard]] Readings readings() const;
  [[nodiscard]] Result<void> readiness() const;
  /// Null until the node is part of a cluster.
  [[nodiscard]] const catalog::Catalog* catalog() const { return view_.catalog().get(); }

 private:
  /// How many of the node's replicas are not as they should be. See `Readings`.
  struct Health {
    std::uint64_t behind = 0;
    std::uint64_t damaged = 0;
    std::uint64_t lost = 0;
  };

  void on_request(const Caller& caller, wire::RequestBody& request,
                  partition::Reply reply) override;
  void on_disconnect(partition::SessionId session) override;
  void on_silence(partition::SessionId session) override;
  [[nodiscard]] Verifier verifier_of(const std::string& user) const override {
    return access_.verifier_of(user);
  }
  Result<void> on_peer(const wire::PeerIdentity& peer) override { return peers_.admit(peer); }
  Result<void> on_peer_frame(const std::shared_ptr<const wire::PeerIdentity>& peer,
                             const Bytes& body) override;
  void send(NodeId to, partition::Envelope&& envelope) override;
  void has_outbox_records(GroupId group) override { shipper_.wake(group); }
  [[nodiscard]] bool reaches(NodeId node) const override;
  [[nodiscard]] std::optional<consensus::Contact> contact(Member member) const override;
  [[nodiscard]] bool disk_full(NodeId node) const override;
  [[nodiscard]] bool has_lost(NodeId node, GroupId group) const override;
  [[nodiscard]] Duration sync_time(NodeId node) const override;

  // broker_readings.cpp
  [[nodiscard]] Health health() const;
  /// Why the node is not ready, each as a sentence.
  [[nodiscard]] std::vector<std::string> problems() const;
  [[nodiscard]] std::string describe_loss(GroupId group, const Error& why, bool with_name) const;

  // broker_requests.cpp: serving clients.
  void serve(const Caller& caller, wire::GetMap& request, partition::Reply& reply);
  void serve(const Caller& caller, wire::Write& request, partition::Reply& reply);
  void serve(const Caller& caller, wire::Query& request, partition::Reply& reply);
  void serve(const Caller& caller, wire::GetStatus& request, partition::Reply& reply);
  void serve(const Caller& caller, wire::GetKey& request, partition::Reply& reply);
  void serve(const Caller& caller, wire::GetUsers& request, partition::Reply& reply);
  void serve(const Caller& caller, wire::GetCopy& request, partition::Reply& reply);
  void serve(const Caller& caller, wire::LiveBatch& request, partition::Reply& reply);
  void serve(const Caller& caller, wire::Subscribe& request, partition::Reply& reply);
  void serve(const Caller& caller, wire::Receive& request, partition::Reply& reply);
  void serve(const Caller& caller, wire::Unsubscribe& request, partition::Reply& reply);
  /// Whether a node that is stopping still serves this request.
  [[nodiscard]] bool serves_while_stopping(const wire::RequestBody& request) const;
  /// Null unless this node has the group, and the catalog has not dropped its partition.
  [[nodiscard]] partition::Replica* serving(const Route& route) const;
  /// The answer to a request whose route `serving` does not find.
  [[nodiscard]] wire::ResponseBody unserved(const Route& route) const;
  /// Keeps an acknowledgement back until these bindings are known to have been the latest.
  [[nodiscard]] partition::Reply once_bindings_hold(CatalogVersion bindings,
                                                    partition::Reply reply);
  [[nodiscard]] Error catalog_out_of_reach(ErrorCode code) const;

  // broker.cpp: the catalog, the peers and the clock.
  void on_adopted();
  void on_stored(const catalog::Catalog& catalog);
  void watch_space();
  void on_lost(GroupId group, const Error& why);
  void on_claimed(const wire::PeerIdentity& peer);
  void on_forgotten(std::string_view proof);
  void update_condition();
  [[nodiscard]] ClusterView cluster_view() const {
    return {peers_, condition_, config_.tuning.replace_after};
  }
  /// Sends to any node, including this one.
  void post(NodeId to, PeerFrame::Body&& body);
  void dispatch(Member from, PeerFrame::Body& body);
  void deliver(Member from, partition::Envelope& envelope);
  /// Follows the catalog's replicas, if this node has any.
  void follow_catalog();
  void tick();

  const NodeConfig& config_;
  Member self_;
  partition::Usage usage_;
  partition::Context context_;
  Condition condition_;
  Witness witness_;
  Sessions sessions_;
  Peers peers_;
  CatalogView view_;
  Access access_;
  Replicas replicas_;
  LatestBindings latest_bindings_;
  Subscriptions subscriptions_;
  Shipper shipper_;
  std::optional<Controller> controller_;
  std::optional<Shutdown> shutdown_;
  bool asking_space_ = false;
  MonotonicTime full_since_;
  Timer tick_;
  Lifetime lifetime_;
};

}  // namespace weir::node
