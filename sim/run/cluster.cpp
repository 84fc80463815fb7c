#include "sim/run/cluster.h"

#include <fmt/format.h>

#include <utility>

namespace weir::sim {

using namespace std::chrono_literals;

Server::Server(World& world, Journal& journal, broker::NodeConfig config)
    : world_(world),
      journal_(journal),
      config_(std::move(config)),
      host_(world.add_host(fmt::format("n{}", config_.id))),
      rng_(world.rng("supervisor", config_.id.value)) {}

broker::Node* Server::serving() const { return ready_ && !process_->paused() ? node_ : nullptr; }

void Server::crash() {
  hold();
  host_.crash();
}

PowerLoss Server::cut_power(std::uint32_t keep_percent) {
  hold();
  return host_.cut_power(keep_percent);
}

void Server::hold() {
  if (holds_++ == 0) journal_.note(host_.name(), "down");
  process_ = nullptr;
  node_ = nullptr;
  ready_ = false;
}

void Server::release() {
  if (--holds_ == 0) boot();
}

void Server::record(const trace::Event& event) {
  journal_.record(id(), event);
  const auto* busy = std::get_if<trace::StorageBusy>(&event);
  if (busy != nullptr && busy->step == trace::StorageStep::log_sync && process_ != nullptr &&
      process_->disk().last_write_was_wide() && journal_.on_step) {
    journal_.on_step(Aim::wide_sync, id());
  }
}

void Server::boot() {
  journal_.note(host_.name(), "boot");
  process_ = &host_.spawn();
  broker::Node::Events events;
  events.ready = [this](const std::string& /*address*/) {
    ready_ = true;
    journal_.note(host_.name(), "ready");
  };
  events.failed = [this, failed_syncs = host_.drive().failed_syncs()](const Error& why) {
    ready_ = false;
    journal_.note(host_.name(), "failed: " + why.message);
    if (host_.drive().failed_syncs() > failed_syncs) return restart_after_failure();
    const std::string message =
        fmt::format("Node {} stopped though its disk had not failed: {}", id(), why.message);
    world_.after({}, [message] { throw Failure{"node-failed", message}; });
  };
  node_ = &process_->make<broker::Node>(process_->environment(), process_->disk(), config_,
                                        trace::Tracer(*this), std::move(events));
}

void Server::restart_after_failure() {
  // The owner takes a moment to notice, in which the node must acknowledge nothing more.
  world_.after(rng_.between(0ms, 30ms), [this, failed = process_] {
    if (process_ != failed) return;
    crash();
    world_.after(rng_.between(1ms, 300ms), [this] { release(); });
  });
}

Cluster::Cluster(World& world, Journal& journal, const Plan& plan) {
  std::vector<broker::Peer> peers;
  for (std::uint32_t number = 1; number <= plan.nodes; ++number) {
    addresses_.push_back(fmt::format("n{}:7420", number));
    peers.push_back({NodeId(number), addresses_.back()});
  }
  for (const broker::Peer& peer : peers) {
    const broker::NodeConfig config{
        .id = peer.id, .listen = peer.address, .peers = peers, .tuning = plan.tuning};
    servers_.emplace_back(world, journal, config).host().drive().speed = plan.disk;
  }
}

std::vector<PlacedReplica> Cluster::replicas() const {
  std::vector<PlacedReplica> placed;
  for (const Server& server : servers_) {
    if (const broker::Node* node = server.serving()) {
      for (broker::ReplicaView& view : node->replicas())
        placed.push_back({server.id(), std::move(view)});
    }
  }
  return placed;
}

}  // namespace weir::sim
