#include "sim/hosts/cluster.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/frontends/list.h"
#include "core/node/disk/data_directory.h"
#include "core/node/disk/salvage.h"
#include "sim/plan/load.h"
#include "sim/workloads/registers.h"

namespace weir::sim {

using namespace std::chrono_literals;

namespace {

/// What a node has stored under one set of sizes must serve under another. They only shrink, so the
/// plan's bounds hold.
void retune(node::Tuning& tuning, Rng& rng) {
  const auto halve = [&rng](auto& size, std::uint64_t least) {
    if (size / 2 >= least && rng.percent(50)) size /= 2;
  };
  halve(tuning.log_file_bytes, 8192);
  halve(tuning.trailing_log_bytes, 0);
  halve(tuning.transfer_chunk_bytes, 1024);
  halve(tuning.table_cache_bytes, 0);
  halve(tuning.unflushed_bytes, 512);
  halve(tuning.table.block_bytes, 16);
  halve(tuning.table.file_bytes, std::max(512U, tuning.table.block_bytes));
  halve(tuning.table.memtable_bytes, 256);
}

}  // namespace

std::string address_of(NodeId node) { return fmt::format("n{}:7420", node); }

std::string mqtt_address_of(NodeId node) { return fmt::format("n{}:1883", node); }

std::string kafka_address_of(NodeId node) { return fmt::format("n{}:9092", node); }

std::string http_address_of(NodeId node) { return fmt::format("n{}:8420", node); }

Server::Server(World& world, Journal& journal, Cluster& cluster, node::NodeConfig config,
               std::shared_ptr<frontends::Configs> front_ends)
    : world_(world),
      journal_(journal),
      cluster_(cluster),
      config_(std::move(config)),
      front_end_configs_(std::move(front_ends)),
      host_(world.add_host(fmt::format("n{}", config_.id))),
      rng_(world.rng("supervisor", config_.id.value)) {
  const Tampering hooks{[this] {
                          if (!is_hit(tampering.flips_state)) return false;
                          return memory_changed_ = true;
                        },
                        [this] {
                          if (!is_hit(tampering.miscomputes)) return false;
                          cluster_.taint.begin(id());
                          world_.after({}, [this] { cluster_.taint.end(id()); });
                          return true;
                        }};
  for (auto& program : config_.programs) program = fallible(program, hooks);
}

bool Server::is_hit(std::function<bool()>& fault) const {
  if (!fault || !ready_ || !fault()) return false;
  fault = nullptr;
  return true;
}

bool Server::is_member() const { return ready_ && !astray_ && node_->broker() != nullptr; }

node::Node* Server::serving() const { return is_member() && !process_->paused() ? node_ : nullptr; }

std::optional<std::string> Server::public_key() const {
  return node_ == nullptr || astray_ || process_->paused() ? std::nullopt : node_->public_key();
}

std::vector<node::ReplicaView> Server::replicas() const {
  return is_member() ? node_->replicas() : last_replicas_;
}

node::Roster Server::roster() const { return is_member() ? node_->roster() : last_roster_; }

bool Server::knows_cluster() const {
  return !astray_ && !host_.drive().cached(node::kCatalogFile).empty();
}

void Server::start() {
  started_ = true;
  release();
}

bool Server::stop(Callback stopped) {
  if (serving() == nullptr || std::exchange(stopping_, true)) return false;
  for (const auto* front_end : front_ends_) {
    if (*front_end) (*front_end)->stop([] {});
  }
  node_->stop(std::move(stopped));
  return true;
}

void Server::end_front_ends() {
  if (process_ == nullptr) return;
  Tasks& tasks = process_->environment().tasks;
  for (auto* front_end : front_ends_) tasks.post([front_end] { front_end->reset(); });
}

void Server::crash() {
  hold();
  host_.crash();
}

PowerLoss Server::cut_power(std::uint32_t keep_percent) {
  hold();
  return host_.cut_power(keep_percent);
}

void Server::wipe() {
  cut_power(0);
  host_.drive().wipe();
  last_replicas_.clear();
  forgotten_below_.reset();
  // The sole founder of a cluster that has grown is started as it always was.
  if (config_.peers.size() == 1 && !cluster_.secured && !leaving_ && !astray_ && rng_.percent(85)) {
    return found_astray(last_roster_.cluster);
  }
  // With its old command line, an empty founder relies on another founder to tell it of the
  // cluster.
  const auto is_founder = [&](NodeId node) {
    return node.value <= config_.peers.size() && !cluster_.server(node).leaving();
  };
  if (std::ranges::none_of(cluster_.contacts(id()), is_founder) || rng_.percent(40)) {
    config_.peers.clear();
  }
}

void Server::found_astray(ClusterId cluster) {
  // Until its old peers dial it, nothing can tell it from a new cluster.
  std::vector<HostId> clients;
  for (const Host& other : world_.hosts()) {
    const auto hosted = [&other](const Server& server) { return &server.host() == &other; };
    if (std::ranges::none_of(cluster_.servers(), hosted)) clients.push_back(other.id());
  }
  for (const HostId client : clients) world_.fabric().cut(client, host_.id());
  astray_ = true;
  const auto watch = [this, cluster, clients](const auto& again) -> void {
    if (!retired_ && (!ready_ || node_->roster().cluster != cluster)) {
      return world_.poll_after(10ms, [again] { again(again); });
    }
    astray_ = false;
    journal_.note_fault_window(world_.now());
    for (const HostId client : clients) world_.fabric().heal(client, host_.id());
  };
  watch(watch);
}

void Server::move() {
  config_.listen = fmt::format("n{}:{}", id(), 7421 + boots_);
  for (node::Peer& peer : config_.peers) {
    if (peer.id == id()) peer.address = config_.listen;
  }
  cluster_.watch_addresses();
}

void Server::correct_addresses() {
  if (process_ == nullptr || kept_paused_ || astray_ || knows_cluster()) return;
  std::vector<std::string> given{config_.join};
  for (const node::Peer& peer : config_.peers) given.push_back(peer.address);
  const std::vector<std::string> present = cluster_.addresses();
  const auto is_stale = [&](const std::string& address) {
    return !address.empty() && std::ranges::count(present, address) == 0;
  };
  const auto is_given = [&](NodeId node) {
    return std::ranges::count(given, cluster_.server(node).address()) > 0;
  };
  if (std::ranges::none_of(given, is_stale) ||
      std::ranges::any_of(cluster_.contacts(id()), is_given)) {
    return;
  }
  crash();
  for (node::Peer& peer : config_.peers) peer.address = cluster_.server(peer.id).address();
  release();
}

void Cluster::watch_addresses() {
  if (std::exchange(watches_addresses_, true)) return;
  world_.poll_after(2s, [this] {
    for (Server& server : servers_) server.correct_addresses();
    watches_addresses_ = false;
    watch_addresses();
  });
}

void Server::note_rollback() {
  GroupId newest;
  for (const node::ReplicaView& view : last_replicas_) newest = std::max(newest, view.group);
  forgotten_below_ = newest + 1;
  journal_.forget_promises(id());
}

void Server::keep_paused(bool paused) {
  kept_paused_ = paused;
  if (process_ != nullptr) paused ? process_->pause() : process_->resume();
}

void Server::redirect() {
  crash();
  config_.peers.clear();
  release();
}

void Server::remember() {
  last_replicas_ = replicas();
  last_roster_ = roster();
}

void Server::hold() {
  remember();
  journal_.note_fault_window(world_.now());
  if (holds_++ == 0) journal_.note_down(host_.name());
  process_ = nullptr;
  node_ = nullptr;
  ready_ = false;
  stopping_ = false;
}

void Server::release() {
  if (--holds_ == 0) boot();
}

void Server::fail_run(std::string check, std::string message) {
  world_.after({}, [check = std::move(check), message = std::move(message)] {
    throw Failure{check, message};
  });
}

bool Server::log_needs(const std::string& file, std::uint64_t end) const {
  const auto named = sideloaded_.find(file);
  if (named == sideloaded_.end()) return false;
  const std::string name = storage::checkpoint_name(storage::parse_group_name(file).value());
  const auto checkpoint = storage::unseal<storage::Checkpoint>(
      name, storage::kCheckpointFormat, Bytes::copy_of(host_.drive().durable(name)));
  if (!checkpoint) return true;
  const auto covers = [&](const auto& each) {
    return storage::file_name(checkpoint->group, each.first) == file && each.second.size >= end;
  };
  return checkpoint->generation.value <= named->second &&
         std::ranges::none_of(checkpoint->snapshot.files, covers);
}

void Server::judge(const trace::Event& event) {
  if (const auto* named = std::get_if<trace::Sideloaded>(&event))
    sideloaded_[named->file] = named->generation;
  if (const auto* found = std::get_if<trace::DamageFound>(&event);
      found != nullptr && !cluster_.explains_damage(id(), found->file)) {
    fail_run("durability", fmt::format("Node {} found damage in {} that no fault had made.", id(),
                                       found->file.empty() ? "its directory" : found->file));
  }
  if (!forgotten_below_) return;
  if (const auto* promise = std::get_if<trace::Promised>(&event);
      promise != nullptr && promise->group < *forgotten_below_) {
    fail_run("durability", fmt::format("Node {} took part in group={} on an older copy of its "
                                       "directory, though its peers had seen it further on.",
                                       id(), promise->group));
  }
}

void Server::judge(const Turn& turn) {
  Turn& longest = cluster_.longest_turn;
  longest = {std::max(longest.bytes, turn.bytes), std::max(longest.time, turn.time)};
  if (turn.bytes <= cluster_.most_bytes_in_a_turn) return;
  fail_run("bounded",
           fmt::format("In one turn of its loop, node {} read and wrote {} bytes; the bound is {}.",
                       id(), turn.bytes, cluster_.most_bytes_in_a_turn));
}

void Server::record(const trace::Event& event) {
  const bool counts = cluster_.taint.passes(id(), event) && !astray_;
  journal_.record(id(), event, counts);
  judge(event);
  const auto* hit = std::get_if<trace::ProbeHit>(&event);
  if (hit != nullptr && hit->probe == Probe::write_refused_for_space) ++refused_for_space_;
  const auto* busy = std::get_if<trace::StorageBusy>(&event);
  if (busy != nullptr && busy->step == trace::StorageStep::log_sync && process_ != nullptr &&
      process_->disk().last_write_was_wide() && journal_.on_step) {
    journal_.on_step({Aim::wide_sync, id()});
  }
}

void Server::boot() {
  on_boot();
  if (config_.peers.empty()) {
    const std::vector<NodeId> contacts = cluster_.contacts(id());
    if (!contacts.empty()) config_.join = cluster_.server(rng_.pick(contacts)).address();
    // With no address at all it would be told to found a cluster of its own.
    if (config_.join.empty()) config_.join = address_of(NodeId(id() == NodeId(1) ? 2 : 1));
  }
  journal_.note_boot(host_.name(), config_.join.empty() ? "boot" : "boot, to join " + config_.join);
  if (world_.now() > Duration{}) journal_.note_fault_window(world_.now());
  process_ = &host_.spawn();
  process_->processor().speed = cluster_.processor;
  process_->processor().on_turn = [this](const Turn& turn) { judge(turn); };
  if (kept_paused_) process_->pause();
  ++boots_;
  memory_changed_ = false;
  cluster_.taint.restart(id());
  front_ends_.clear();
  if (needs_salvage_) return salvage();
  node::Node::Events events;
  events.ready = [this](const std::string& /*address*/) {
    ready_ = true;
    // Only an empty directory has no catalog yet.
    if (node_->roster().version == CatalogVersion()) forgotten_below_.reset();
    journal_.note(host_.name(), "ready");
  };
  const auto errors = [&drive = host_.drive()] {
    return drive.failed_syncs() + drive.failed_writes();
  };
  events.failed = [this, errors, before = errors()](const Error& why) {
    on_failure(why, errors() > before);
  };
  auto& settings = process_->make<node::NodeConfig>(config_);
  if (cluster_.retunes && boots_ > 1) retune(settings.tuning, rng_);
  node_ = &process_->make<node::Node>(process_->environment(), process_->disk(), settings,
                                      trace::Tracer(*this), std::move(events));
  front_end_configs_->for_each_enabled([this](const auto& config) {
    auto& front_end = process_->make<std::unique_ptr<frontends::FrontEnd>>(
        make_server(process_->environment(), *node_, config, trace::Tracer(*this)));
    front_end->listen().value();
    front_ends_.push_back(&front_end);
  });
}

void Server::salvage() {
  const auto done = [this](const Result<node::Salvage>& result) {
    journal_.note(host_.name(), result ? "salvaged" : "not salvaged: " + result.error().message);
    needs_salvage_ = !result;
    restart_after_failure();
  };
  process_->make<std::shared_ptr<void>>(
      node::salvage(process_->environment(), process_->disk(), done));
}

void Server::on_failure(const Error& why, bool disk_failed) {
  remember();
  ready_ = false;
  journal_.note(host_.name(), "failed: " + why.message);
  journal_.note_fault_window(world_.now());
  if (why.code == ErrorCode::aborted && leaving_) return world_.after({}, [this] { retire(); });
  if (why.code == ErrorCode::io && (disk_failed || memory_changed_)) return restart_after_failure();
  if (why.code == ErrorCode::corrupt && journal_.evidence.safety_only) {
    return world_.after({}, [this] { crash(); });
  }
  if (why.code == ErrorCode::not_found && lost_a_file_) {
    return restart_after_failure();
  }
  if (why.code == ErrorCode::corrupt && may_salvage_) {
    needs_salvage_ = true;
    return restart_after_failure();
  }
  fail_run("node-failed",
           fmt::format("Node {} stopped though its disk had not failed: {}", id(), why.message));
}

void Server::retire() {
  if (std::exchange(retired_, true)) return;
  crash();
  last_replicas_.clear();
  // This may have been the only node that an empty one was told of.
  for (Server& other : cluster_.servers()) {
    if (other.in_service() && !other.knows_cluster() && !cluster_.contacts(other.id()).empty()) {
      other.redirect();
    }
  }
}

void Server::restart_after_failure() {
  // The owner takes a moment to notice, in which the node must acknowledge nothing more.
  world_.after(rng_.between(0ms, 30ms), [this, failed = process_] {
    if (process_ != failed) return;
    crash();
    world_.after(rng_.between(1ms, 300ms), [this] { release(); });
  });
}

Cluster::Cluster(World& world, Journal& journal, const Plan& plan, const Programs& further)
    : secured(plan.secured),
      retunes(plan.retunes),
      processor(plan.processor),
      most_bytes_in_a_turn(turn_bound(plan)),
      world_(world) {
  std::vector<node::Peer> peers;
  for (NodeId node(1); node.value <= plan.nodes; ++node) peers.push_back({node, address_of(node)});
  Programs programs = scenarios::register_programs();
  programs.insert(programs.end(), further.begin(), further.end());
  for (NodeId node(1); node.value <= plan.all_nodes(); ++node) {
    node::NodeConfig config{.id = node,
                            .listen = address_of(node),
                            .limits = plan.limits,
                            .tuning = plan.tuning,
                            .programs = programs};
    if (node.value <= plan.nodes) {
      config.peers = peers;
    } else {
      config.join = address_of(NodeId(1));
    }
    if (plan.mixed_tables && node.value % 2 == 0) {
      table::Sizes& sizes = config.tuning.table;
      for (std::uint32_t* size : {&sizes.block_bytes, &sizes.file_bytes, &sizes.memtable_bytes,
                                  &sizes.receipt_bytes, &sizes.effect_bytes, &sizes.queue_rows,
                                  &sizes.lease_bytes, &sizes.trackers, &sizes.group_bytes}) {
        *size *= 2;
      }
      config.tuning.table_cache_bytes = 0;
    }
    if (node.value <= plan.zones.size()) config.zone = plan.zones[node.value - 1];
    frontends::Configs front_ends;
    if (plan.has_mqtt()) {
      front_ends.mqtt = {.listen = mqtt_address_of(node),
                         .limits = plan.limits,
                         .timeout = plan.mqtt.timeout,
                         .max_in_flight = static_cast<std::uint16_t>(plan.mqtt.max_in_flight)};
    }
    if (plan.has_kafka())
      front_ends.kafka = {.listen = kafka_address_of(node),
                          .limits = plan.limits,
                          .measures_lag = world.rng("kafka-lag").percent(40),
                          .timeout = plan.kafka.timeout,
                          .caps = plan.tuning.caps};
    if (plan.has(Workload::http)) {
      constexpr std::array<Duration, 4> kTimeouts{1s, 3s, 30s, 30s};
      front_ends.http = {.listen = http_address_of(node),
                         .limits = plan.limits,
                         .timeout = world.rng("http-timeout").pick(kTimeouts)};
    }
    servers_
        .emplace_back(world, journal, *this, config,
                      std::make_shared<frontends::Configs>(front_ends))
        .host()
        .drive()
        .speed = plan.disk;
  }
}

std::vector<std::string> Cluster::addresses() const {
  std::vector<std::string> all;
  for (const Server& server : servers_) all.push_back(server.address());
  return all;
}

std::vector<NodeId> Cluster::contacts(NodeId client) const {
  std::vector<NodeId> staying;
  std::vector<NodeId> leaving;
  for (const Server& server : servers_) {
    if (server.id() == client || !server.in_service() || !server.knows_cluster()) continue;
    (server.leaving() ? leaving : staying).push_back(server.id());
  }
  return staying.empty() ? leaving : staying;
}

std::map<PartitionId, std::string> Cluster::partition_names() const {
  std::map<PartitionId, std::string> names;
  for (const Server& server : servers_) {
    if (const node::Node* node = server.serving()) names.merge(node->partition_names());
  }
  return names;
}

std::vector<PlacedReplica> Cluster::replicas() const {
  std::vector<PlacedReplica> placed;
  for (const Server& server : servers_) {
    if (const node::Node* node = server.serving()) {
      for (node::ReplicaView& view : node->replicas())
        placed.push_back({server.id(), std::move(view)});
    }
  }
  return placed;
}

std::pair<Duration, Duration> Cluster::wall_errors() const {
  Duration least{};
  Duration most{};
  for (const Server& server : servers_) {
    const auto [behind, ahead] = server.host().clock().wall_errors(world_.now());
    least = std::min(least, behind);
    most = std::max(most, ahead);
  }
  return {least, most};
}

}  // namespace weir::sim
