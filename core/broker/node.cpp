// A node's start and stop. In between, its `Broker` does the work.

#include "core/broker/node.h"

#include <algorithm>
#include <utility>

#include "core/broker/broker.h"

namespace weir::broker {

class Node::Impl {
 public:
  Impl(Environment environment, Disk& disk, NodeConfig config, trace::Tracer tracer, Events events)
      : environment_(environment),
        config_(std::move(config)),
        tracer_(tracer),
        events_(std::move(events)),
        volume_(disk, tracer, [this](const Error& why) { stop(why); }) {
    const Result<void> listening = validate(config_).and_then([this] { return listen(); });
    if (!listening) {
      volume_.fail(listening.error());
      return;
    }
    open_directory(volume_, tracer_, fresh_identity(),
                   [this](OpenedDirectory opened) { open_log(std::move(opened)); });
  }

  [[nodiscard]] const Replicas* replicas() const {
    return broker_ ? &broker_->replicas() : nullptr;
  }

 private:
  /// Comes first, so that an address in use leaves the directory untouched.
  Result<void> listen() {
    return environment_.network
        .listen(config_.listen,
                [this](std::unique_ptr<Socket> socket) {
                  if (broker_) broker_->accept(std::move(socket));
                })
        .map([this](std::unique_ptr<Listener> listener) { listener_ = std::move(listener); });
  }

  Identity fresh_identity() {
    Identity identity{{config_.id, Incarnation(environment_.random.next())}, {}, {}};
    identity.salt = storage::Salt(environment_.random.next());
    for (const Peer& peer : config_.peers) identity.founders.push_back(peer.id);
    if (identity.founders.empty()) identity.founders.push_back(config_.id);
    std::ranges::sort(identity.founders);
    return identity;
  }

  void open_log(OpenedDirectory opened) {
    opened_ = std::move(opened);
    wal_.emplace(volume_, environment_.tasks, tracer_,
                 storage::Wal::Settings{opened_->identity.salt, config_.tuning.log_file_bytes,
                                        config_.tuning.log_files},
                 std::move(opened_->recovered.log),
                 [this] { opened_ ? serve() : broker_->on_log_rolled(); });
  }

  void serve() {
    const OpenedDirectory opened = *std::exchange(opened_, std::nullopt);
    broker_.emplace(environment_, config_, tracer_, volume_, *wal_, opened.identity,
                    client_address());
    const Result<void> started = broker_->start(opened.catalog, opened.recovered.replicas);
    if (!started) return volume_.fail(started.error());
    if (events_.ready) events_.ready(listener_->address());
  }

  [[nodiscard]] std::string client_address() const {
    if (!config_.advertise.empty()) return config_.advertise;
    const auto self = std::ranges::find(config_.peers, config_.id, &Peer::id);
    return self != config_.peers.end() ? self->address : listener_->address();
  }

  /// The volume has stopped, so nothing more is acknowledged. The rest cannot be taken down from
  /// the middle of its own work.
  void stop(const Error& why) {
    environment_.tasks.post(lifetime_.guard([this, why] {
      listener_.reset();
      broker_.reset();
      if (events_.failed) events_.failed(why);
    }));
  }

  Environment environment_;
  NodeConfig config_;
  trace::Tracer tracer_;
  Events events_;
  storage::Volume volume_;
  std::optional<OpenedDirectory> opened_;
  std::optional<storage::Wal> wal_;
  std::optional<Broker> broker_;
  std::unique_ptr<Listener> listener_;
  Lifetime lifetime_;
};

Node::Node(Environment environment, Disk& disk, NodeConfig config, trace::Tracer tracer,
           Events events)
    : impl_(std::make_unique<Impl>(environment, disk, std::move(config), tracer,
                                   std::move(events))) {}

Node::~Node() = default;

std::vector<ReplicaView> Node::replicas() const {
  std::vector<ReplicaView> views;
  if (impl_->replicas() == nullptr) return views;
  for (const auto& [group, replica] : impl_->replicas()->all()) {
    const wire::ReplicaReport report = replica->report();
    views.push_back(
        {replica->partition(), group, nodes_of(replica->members()), report.leader, report.applied});
  }
  return views;
}

bool Node::transfer_leadership(GroupId group, NodeId to) {
  partition::Replica* replica = impl_->replicas() ? impl_->replicas()->find(group) : nullptr;
  return replica != nullptr && replica->transfer_leadership(to);
}

}  // namespace weir::broker
