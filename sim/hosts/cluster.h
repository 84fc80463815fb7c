#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/node/node.h"
#include "sim/faults/taint.h"
#include "sim/hosts/machine.h"
#include "sim/plan/plan.h"
#include "sim/run/journal.h"
#include "sim/world/world.h"

namespace weir::frontends {
class FrontEnd;
struct Configs;
}  // namespace weir::frontends

namespace weir::sim {

class Cluster;

/// Where the node listens at first.
std::string address_of(NodeId node);

/// A host that runs a broker node whenever nothing holds it down.
class Server final : public Machine, private trace::Sink {
 public:
  /// With no `peers` in its configuration, it joins through whichever member suits at each boot.
  Server(World& world, Journal& journal, Cluster& cluster, node::NodeConfig config,
         std::shared_ptr<frontends::Configs> front_ends);

  [[nodiscard]] NodeId id() const { return config_.id; }
  [[nodiscard]] bool founder() const { return founder_; }
  [[nodiscard]] Host& host() const override { return host_; }
  [[nodiscard]] const std::string& address() const { return config_.listen; }
  /// How often it has been started.
  [[nodiscard]] std::uint64_t boots() const { return boots_; }
  [[nodiscard]] Process* process() const override { return process_; }
  /// Null unless it has recovered and can act.
  [[nodiscard]] node::Node* serving() const;

  /// Nothing unless it can prove that key to a node that dials it.
  [[nodiscard]] std::optional<std::string> public_key() const;

  /// Those that it has or, while it is down or recovering, those that it had last.
  [[nodiscard]] std::vector<node::ReplicaView> replicas() const;
  /// Likewise.
  [[nodiscard]] node::Roster roster() const;
  [[nodiscard]] bool has_sideloaded(const std::string& file) const {
    return sideloaded_.contains(file);
  }
  /// Whether its log may need bytes that were sideloaded into the file, before `end`.
  [[nodiscard]] bool log_needs(const std::string& file,
                               std::uint64_t end = Drive::kCapacityBytes) const;
  /// Whether its directory holds a copy of the catalog.
  [[nodiscard]] bool knows_cluster() const;
  [[nodiscard]] std::uint64_t writes_refused_for_space() const override {
    return refused_for_space_;
  }

  /// It is off until this is called.
  void start();
  [[nodiscard]] bool started() const { return started_; }
  /// From now on it may stop for good.
  void expect_removal() { leaving_ = true; }
  [[nodiscard]] bool leaving() const { return leaving_; }
  /// It has learned of its removal.
  [[nodiscard]] bool retired() const { return retired_; }
  [[nodiscard]] bool in_service() const { return started_ && !retired_; }

  /// Begins a clean stop. False unless it is serving, and has not begun one.
  bool stop(Callback stopped);
  /// Its front ends are clients of the cluster that would otherwise never go.
  void end_front_ends();
  void crash() override;
  PowerLoss cut_power(std::uint32_t keep_percent) override;
  /// Holds the node down, as a crash does.
  void wipe();
  void release() override;
  /// From its next start on it has this program too.
  void install(std::shared_ptr<const Program> program) {
    config_.programs.push_back(std::move(program));
  }
  /// Pauses its process, and each later one, or ends that.
  void keep_paused(bool paused);
  /// Restarts it with the address of a present member in place of its `peers`.
  void redirect();
  /// If it has no cluster yet, and can find none since addresses that it was given have changed,
  /// restarts it with the present ones.
  void correct_addresses();
  /// From its next start on it listens on another port. No other node is told.
  void move();
  [[nodiscard]] bool moved() const { return address() != address_of(id()); }
  /// Its directory has been replaced by an older copy. It must promise nothing more in its groups.
  void note_rollback();
  /// Until it has cleared that directory.
  [[nodiscard]] bool rolled_back() const { return forgotten_below_.has_value(); }
  /// A file has vanished under it, for which it may stop.
  void note_deletion() { lost_a_file_ = true; }
  /// From now on, if it stops for damage, its operator salvages the directory.
  void allow_salvage() { may_salvage_ = true; }
  /// Its operator salvages the directory before its next start.
  void order_salvage() { needs_salvage_ = true; }
  /// Each is asked whenever a program here could be hit, and is unset once it has said yes.
  Tampering tampering;

  /// Called before each boot.
  Callback on_boot = [] {};

 private:
  void record(const trace::Event& event) override;
  [[nodiscard]] bool wants_detail() const override { return true; }
  /// Whether it has recovered, and has not given its directory up since.
  [[nodiscard]] bool is_member() const;
  void boot();
  void salvage();
  void found_astray(ClusterId cluster);
  void judge(const trace::Event& event);
  void judge(const Turn& turn);
  void fail_run(std::string check, std::string message);
  [[nodiscard]] bool is_hit(std::function<bool()>& fault) const;
  void remember();
  void hold();
  void on_failure(const Error& why, bool disk_failed);
  void restart_after_failure();
  void retire();

  World& world_;
  Journal& journal_;
  Cluster& cluster_;
  node::NodeConfig config_;
  bool founder_ = !config_.peers.empty();
  std::shared_ptr<frontends::Configs> front_end_configs_;
  Host& host_;
  Rng rng_;
  Process* process_ = nullptr;
  node::Node* node_ = nullptr;
  /// The process owns them. Each is null once it has been ended.
  std::vector<std::unique_ptr<frontends::FrontEnd>*> front_ends_;
  bool ready_ = false;
  bool stopping_ = false;
  bool kept_paused_ = false;
  bool started_ = false;
  bool leaving_ = false;
  bool retired_ = false;
  int holds_ = 1;
  /// It has founded a cluster of its own on an empty directory. No client reaches it meanwhile.
  bool astray_ = false;
  /// For each segment, the generation of the last record that names it.
  std::map<std::string, std::uint64_t> sideloaded_;
  bool may_salvage_ = false;
  bool needs_salvage_ = false;
  bool lost_a_file_ = false;
  bool memory_changed_ = false;
  std::optional<GroupId> forgotten_below_;
  std::uint64_t boots_ = 0;
  std::vector<node::ReplicaView> last_replicas_;
  node::Roster last_roster_;
  std::uint64_t refused_for_space_ = 0;
};

struct PlacedReplica {
  NodeId node;
  node::ReplicaView view;
};

class Cluster {
 public:
  /// Its nodes are down until they are started.
  Cluster(World& world, Journal& journal, const Plan& plan, const Programs& further);

  std::deque<Server>& servers() { return servers_; }
  Server& server(NodeId node) { return servers_.at(node.value - 1); }
  [[nodiscard]] std::vector<std::string> addresses() const;
  /// Those of the nodes that are serving.
  [[nodiscard]] std::vector<PlacedReplica> replicas() const;
  /// The least and the most by which any node's wall clock has been ahead.
  [[nodiscard]] std::pair<Duration, Duration> wall_errors() const;
  /// As NAMESPACE/NAME/INDEX, by what the serving nodes know.
  [[nodiscard]] std::map<PartitionId, std::string> partition_names() const;
  /// The nodes, other than `client`, that an operator would tell a new one to join.
  [[nodiscard]] std::vector<NodeId> contacts(NodeId client) const;

  /// From now on an operator looks now and then for new nodes that have only old addresses.
  void watch_addresses();

  /// Whether a fault has touched this segment or index of the node or, with no name, its other
  /// files.
  std::function<bool(NodeId, const std::string& file)> explains_damage;
  Taint taint;
  const bool secured;
  const bool retunes;
  const ProcessorSpeed processor;
  const std::uint64_t most_bytes_in_a_turn;
  /// The most bytes and the most time of any node's turn so far.
  Turn longest_turn;

 private:
  World& world_;
  std::deque<Server> servers_;
  bool watches_addresses_ = false;
};

std::string mqtt_address_of(NodeId node);
std::string kafka_address_of(NodeId node);
std::string http_address_of(NodeId node);

}  // namespace weir::sim
