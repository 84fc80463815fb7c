#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/broker/catalog_view.h"
#include "core/broker/controller.h"
#include "core/broker/replicas.h"
#include "core/broker/sessions.h"

namespace weir::broker {

/// A node that has recovered its disk. It joins the parts: it takes each request and each peer's
/// message to the part that it is for, and gives them all their ticks.
class Broker final : Sessions::Handler, partition::Transport {
 public:
  Broker(Environment environment, const NodeConfig& config, trace::Tracer tracer,
         storage::Volume& volume, storage::Wal& wal, wire::PeerIdentity self);

  Result<void> start(std::optional<catalog::Catalog> catalog,
                     const std::map<GroupId, storage::Checkpoint>& checkpoints);
  void accept(std::unique_ptr<Socket> socket) { sessions_.accept(std::move(socket)); }
  void on_log_rolled() { replicas_.take_checkpoints(); }
  [[nodiscard]] const Replicas& replicas() const { return replicas_; }

 private:
  void on_request(const Credentials& credentials, wire::RequestBody request,
                  partition::Reply reply) override;
  Result<void> on_peer(const wire::PeerIdentity& peer) override { return peers_.admit(peer); }
  Result<void> on_peer_frame(const std::shared_ptr<const wire::PeerIdentity>& peer,
                             const Bytes& body) override;
  void send(NodeId to, partition::Envelope envelope) override;
  [[nodiscard]] bool reaches(NodeId node) const override;
  [[nodiscard]] bool disk_full(NodeId node) const override;

  void serve(wire::GetMap& request, partition::Reply& reply);
  void serve(wire::Write& request, partition::Reply& reply);
  void serve(wire::Query& request, partition::Reply& reply);
  void serve(wire::GetStatus& request, partition::Reply& reply);
  void serve(wire::GetKey& request, partition::Reply& reply);
  void serve(wire::GetUsers& request, partition::Reply& reply);
  void on_stored(const catalog::Catalog& catalog);
  void watch_space();
  void deliver(Member from, partition::Envelope envelope);
  /// Follows the catalog's replicas, if this node has any.
  void follow_catalog();
  void tick();

  const NodeConfig& config_;
  Member self_;
  partition::Usage usage_;
  partition::Context context_;
  Access access_;
  Sessions sessions_;
  Peers peers_;
  CatalogView view_;
  Replicas replicas_;
  std::optional<Controller> controller_;
  bool asking_space_ = false;
  Timer tick_;
  Lifetime lifetime_;
};

}  // namespace weir::broker
