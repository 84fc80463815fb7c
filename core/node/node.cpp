// A node's start and stop. In between, its `Broker` does the work, or a `Rescue` if its disk is
// damaged.

#include "core/node/node.h"

#include <algorithm>
#include <utility>

#include "core/node/broker.h"
#include "core/node/cluster/key_store.h"
#include "core/node/disk/rescue.h"

namespace weir::node {

class Node::Impl {
 public:
  Impl(Environment environment, Disk& disk, NodeConfig config, trace::Tracer tracer, Events events)
      : environment_(environment),
        config_(std::move(config)),
        tracer_(tracer),
        events_(std::move(events)),
        disk_(disk) {
    renew_volume();
    const Result<void> listening = validate(config_).and_then([this] { return listen(); });
    if (!listening) {
      volume_->fail(listening.error());
      return;
    }
    remains_.emplace();
    keys_.load(*volume_, [this] {
      open_directory(*volume_, tracer_, fresh_identity(), *remains_,
                     [this](OpenedDirectory opened) { open_log(std::move(opened)); });
    });
  }

 private:
  friend Node;

  [[nodiscard]] const catalog::Catalog* catalog() const {
    return broker_ ? broker_->catalog() : nullptr;
  }

  void renew_volume() {
    volume_.emplace(
        disk_, tracer_, [this](const Error& why) { on_failure(why); }, config_.tuning.caps);
  }

  /// Comes first, so that an address in use leaves the directory untouched.
  Result<void> listen() {
    return environment_.network
        .listen(config_.listen,
                [this](std::unique_ptr<Socket> socket) {
                  if (broker_) return broker_->accept(std::move(socket));
                  if (rescue_) rescue_->accept(std::move(socket));
                })
        .map([this](std::unique_ptr<Listener> listener) { listener_ = std::move(listener); });
  }

  Identity fresh_identity() {
    Identity identity{{config_.id, Incarnation(environment_.random.next())}, {}, {}};
    identity.salt = storage::Salt(environment_.random.next());
    for (const Peer& peer : config_.peers) identity.founders.push_back(peer.id);
    if (identity.founders.empty() && config_.join.empty()) identity.founders.push_back(config_.id);
    std::ranges::sort(identity.founders);
    return identity;
  }

  void open_log(OpenedDirectory opened) {
    remains_.reset();
    opened_ = std::move(opened);
    keys_.keep(*volume_, [this] {
      wal_.emplace(*volume_, environment_, tracer_,
                   storage::Wal::Settings{opened_->identity.salt, config_.tuning.log_file_bytes,
                                          config_.tuning.log_files},
                   std::move(opened_->recovered.log),
                   [this] { opened_ ? serve() : broker_->on_log_rolled(); });
    });
  }

  void serve() {
    const OpenedDirectory opened = *std::exchange(opened_, std::nullopt);
    identity_ = opened.identity;
    wire::PeerIdentity self = introduce(identity_);
    self.runs = wal_->runs();
    broker_.emplace(environment_, config_, tracer_, *volume_, *wal_, keys_.gate(), std::move(self));
    const Result<void> started =
        broker_->start(opened.catalog, opened.catalog_base, opened.recovered);
    if (!started) return volume_->fail(started.error());
    if (events_.ready) events_.ready(listener_->address());
  }

  [[nodiscard]] std::string client_address() const {
    if (const std::string& given = config_.advertise; given.ends_with(":0")) {
      const std::string listening = listener_->address();
      return given.substr(0, given.rfind(':')) + listening.substr(listening.rfind(':'));
    }
    if (!config_.advertise.empty()) return config_.advertise;
    const auto self = std::ranges::find(config_.peers, config_.id, &Peer::id);
    return self != config_.peers.end() ? self->address : listener_->address();
  }

  [[nodiscard]] wire::PeerIdentity introduce(const Identity& identity) const {
    wire::PeerIdentity self{
        {identity.member, client_address(), config_.zone}, {}, identity.founders};
    self.profile.kafka = kafka_address_;
    // A node that is told to join never founds a cluster, whatever its identity file says.
    if (!config_.join.empty()) self.founders.clear();
    for (const auto& program : config_.programs) {
      self.profile.programs.push_back(program->fingerprint());
    }
    const std::vector<Fingerprint>& programs = self.profile.programs;
    for (std::uint32_t earlier = 0; earlier < programs.size(); ++earlier) {
      for (std::uint32_t later = 0; later < programs.size(); ++later) {
        if (programs[later].version > programs[earlier].version &&
            config_.programs[later]->succeeds(programs[earlier])) {
          self.profile.successions.emplace_back(earlier, later);
        }
      }
    }
    return self;
  }

  /// The volume has stopped, so nothing more is acknowledged. The teardown is posted, since the
  /// caller may be one of the parts that it destroys.
  void on_failure(const Error& why) {
    environment_.tasks.post(lifetime_.guard([this, why] {
      if (remains_ && why.code == ErrorCode::corrupt) return begin_rescue(why);
      const bool undone = why.code == ErrorCode::corrupt || why.code == ErrorCode::superseded;
      (broker_ && undone) ? stop_serving(why) : stop(why);
    }));
  }

  /// The broker has found that it must not go on with this directory.
  void stop_serving(const Error& why) {
    remains_.emplace();
    if (catalog() != nullptr) remains_->catalog = *catalog();
    broker_.reset();
    wal_.reset();
    if (stopped_) return std::exchange(stopped_, nullptr)();
    volume_->when_drained([this, why] {
      environment_.tasks.post(lifetime_.guard([this, why] {
        if (why.code == ErrorCode::superseded) {
          tracer_.probe(Probe::false_founding_undone);
          return start_over(why, /*may_found=*/false);
        }
        // The finding is stored, since the next start may not reach the peer that knows of the lost
        // writes.
        renew_volume();
        identity_.forgetful = true;
        write_identity(*volume_, identity_, [this, why] { begin_rescue(why); });
      }));
    });
  }

  void begin_rescue(const Error& damage) {
    Remains remains = *std::exchange(remains_, std::nullopt);
    if (remains.unused) return start_over(damage, /*may_found=*/true);
    Identity nobody = fresh_identity();
    nobody.member.incarnation = Incarnation();
    rescue_.emplace(environment_, config_, tracer_, keys_.gate(), introduce(nobody),
                    std::move(remains), damage, [this, damage](const Result<void>& spared) {
                      environment_.tasks.post(lifetime_.guard([this, damage, spared] {
                        tracer_.probe(Probe::damaged_directory_cleared, spared.has_value());
                        spared ? start_over(damage, /*may_found=*/false) : stop(spared.error());
                      }));
                    });
  }

  void start_over(const Error& cause, bool may_found) {
    rescue_.reset();
    remains_.reset();
    tracer_.notice(
        trace::Level::warning,
        cause.message + "; clearing the data directory, to be rebuilt from the other nodes");
    renew_volume();
    Identity fresh = fresh_identity();
    if (!may_found) fresh.founders.clear();
    clear_directory(*volume_, fresh,
                    [this](OpenedDirectory opened) { open_log(std::move(opened)); });
  }

  void stop(const Error& why) {
    if (const auto failed = std::exchange(events_.failed, nullptr)) failed(why);
    listener_.reset();
    rescue_.reset();
    broker_.reset();
  }

  Environment environment_;
  NodeConfig config_;
  std::string kafka_address_;
  trace::Tracer tracer_;
  Events events_;
  Disk& disk_;
  Callback stopped_;
  /// Set once the node has begun to serve.
  Identity identity_;
  /// While the directory is being opened for the first time, or given up.
  std::optional<Remains> remains_;
  std::optional<storage::Volume> volume_;
  KeyStore keys_{environment_, config_, tracer_,
                 [this](const Error& why) { broker_ ? volume_->fail(why) : on_failure(why); }};
  std::optional<Rescue> rescue_;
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
  if (!impl_->broker_) return views;
  for (const auto& [group, replica] : impl_->broker_->replicas().all()) {
    const wire::ReplicaReport report = replica->report();
    views.push_back({replica->partition(), group, nodes_of(replica->members()), report.leader,
                     report.applied, replica->votes()});
  }
  return views;
}

void Node::stop(Callback stopped) {
  impl_->stopped_ = std::move(stopped);
  const Callback done = [&pending = impl_->stopped_] {
    if (pending) std::exchange(pending, nullptr)();
  };
  if (impl_->broker_) return impl_->broker_->stop(done);
  // A node that does not serve yet has no leadership to pass on and no request to answer.
  impl_->environment_.tasks.post(impl_->lifetime_.guard(done));
}

Result<void> Node::readiness() const {
  if (impl_->broker_) return impl_->broker_->readiness();
  return fail(ErrorCode::unavailable,
              fmt::format("node {} {}", impl_->config_.id,
                          impl_->rescue_ ? "has a damaged disk" : "has not recovered its data"));
}

Readings Node::readings() const { return impl_->broker_ ? impl_->broker_->readings() : Readings(); }

void Node::announce_kafka(std::string address) { impl_->kafka_address_ = std::move(address); }

Broker* Node::broker() { return impl_->broker_ ? &*impl_->broker_ : nullptr; }

std::optional<std::string> Node::public_key() const {
  return impl_->broker_ || impl_->rescue_ ? std::optional(impl_->keys_.gate().key()) : std::nullopt;
}

Footprint Node::footprint() const {
  return impl_->broker_ ? impl_->broker_->footprint() : Footprint();
}

std::map<Member, LogMark> Node::witnessed() const {
  return impl_->broker_ ? impl_->wal_->durably_witnessed() : storage::Witnessed();
}

Roster Node::roster() const {
  const catalog::Catalog* known = impl_->catalog();
  if (known == nullptr) return {};
  Roster roster{known->version, {}, known->cluster};
  for (const auto& [group, assignment] : catalog::assignments(*known)) {
    roster.groups.push_back(
        {assignment.partition->id, group, nodes_of(assignment.placement->members), false, {}});
  }
  return roster;
}

std::map<PartitionId, std::string> Node::partition_names() const {
  std::map<PartitionId, std::string> names;
  if (impl_->catalog() == nullptr) return names;
  for (const auto& [name, destination] : impl_->catalog()->destinations) {
    for (const catalog::Partition& partition : destination.partitions) {
      names[partition.id] = catalog::name_of(name, destination, partition);
    }
  }
  return names;
}

bool Node::transfer_leadership(GroupId group, NodeId to) {
  partition::Replica* replica = impl_->broker_ ? impl_->broker_->replicas().find(group) : nullptr;
  return replica != nullptr && replica->transfer_leadership(to);
}

}  // namespace weir::node
