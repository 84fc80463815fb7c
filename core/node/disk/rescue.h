#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/node/clients/sessions.h"
#include "core/node/cluster/peers.h"
#include "core/node/disk/data_directory.h"

namespace weir::node {

/// A node whose log or checkpoints are damaged. Every vote on its disk is suspect, so it takes part
/// in nothing. It only listens to its peers, until it knows whether they can do without that disk.
class Rescue final : Sessions::Handler {
 public:
  /// `decided` is called once, later: with
  /// success if a majority of each of this node's groups is alive on other nodes.
  Rescue(Environment environment, const NodeConfig& config, trace::Tracer tracer, Gate& gate,
         wire::PeerIdentity self, Remains remains, Error damage, Completion<void> decided);

  void accept(std::unique_ptr<Socket> socket) { sessions_.accept(std::move(socket)); }

 private:
  void on_request(const Caller& caller, wire::RequestBody& request,
                  partition::Reply reply) override;
  Result<void> on_peer(const wire::PeerIdentity& peer) override { return peers_.admit(peer); }
  Result<void> on_peer_frame(const std::shared_ptr<const wire::PeerIdentity>& peer,
                             const Bytes& body) override;
  void adopt(catalog::Catalog catalog);
  void tick();
  /// Whether the directory may be cleared. Empty while the peers have not yet shown that.
  [[nodiscard]] std::optional<Result<void>> verdict() const;
  [[nodiscard]] Result<void> give_up(std::string_view why) const;

  Clock& clock_;
  const NodeConfig& config_;
  trace::Tracer tracer_;
  Error damage_;
  bool in_log_;
  Completion<void> decided_;
  MonotonicTime began_;
  Sessions sessions_;
  Peers peers_;
  std::optional<catalog::Catalog> catalog_;
  /// A peer has said, since this start, that the catalog is the latest.
  bool fresh_ = false;
  bool wait_logged_ = false;
  Timer tick_;
};

}  // namespace weir::node
