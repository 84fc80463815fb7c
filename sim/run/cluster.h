#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "core/broker/node.h"
#include "core/frontends/kafka/server.h"
#include "core/frontends/mqtt/server.h"
#include "sim/plan/plan.h"
#include "sim/run/journal.h"
#include "sim/world/world.h"

namespace weir::sim {

class Cluster;

/// A host that runs a broker node whenever nothing holds it down.
class Server final : private trace::Sink {
 public:
  /// With no `peers` in its configuration, it joins through whichever member suits at each boot.
  Server(World& world, Journal& journal, Cluster& cluster, broker::NodeConfig config,
         std::optional<weir::mqtt::Config> mqtt, std::optional<kafka::Config> kafka);

  [[nodiscard]] NodeId id() const { return config_.id; }
  [[nodiscard]] bool founder() const { return founder_; }
  [[nodiscard]] Host& host() const { return host_; }
  /// Null while it is down.
  [[nodiscard]] Process* process() const { return process_; }
  /// Null unless it has recovered and can act.
  [[nodiscard]] broker::Node* serving() const;

  /// Those that it has or, while it is down or recovering, those that it had last.
  [[nodiscard]] std::vector<broker::ReplicaView> replicas() const;
  /// Likewise.
  [[nodiscard]] broker::Roster roster() const;
  /// Whether its directory holds a copy of the catalog.
  [[nodiscard]] bool knows_cluster() const;
  [[nodiscard]] std::uint64_t writes_refused_for_space() const { return refused_for_space_; }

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
  /// Each of these three holds the node down until a matching `release`.
  void crash();
  PowerLoss cut_power(std::uint32_t keep_percent);
  void wipe();
  void release();
  /// Restarts it with the address of a present member in place of its `peers`.
  void redirect();

 private:
  void record(const trace::Event& event) override;
  [[nodiscard]] bool wants_detail() const override { return true; }
  void boot();
  void remember();
  void hold();
  void on_failure(const Error& why, bool disk_failed);
  void restart_after_failure();
  void retire();

  World& world_;
  Journal& journal_;
  Cluster& cluster_;
  broker::NodeConfig config_;
  bool founder_ = !config_.peers.empty();
  std::optional<weir::mqtt::Config> mqtt_config_;
  std::optional<kafka::Config> kafka_config_;
  Host& host_;
  Rng rng_;
  Process* process_ = nullptr;
  broker::Node* node_ = nullptr;
  std::optional<weir::mqtt::Server>* mqtt_ = nullptr;
  std::optional<kafka::Server>* kafka_ = nullptr;
  bool ready_ = false;
  bool stopping_ = false;
  bool started_ = false;
  bool leaving_ = false;
  bool retired_ = false;
  int holds_ = 1;
  std::vector<broker::ReplicaView> last_replicas_;
  broker::Roster last_roster_;
  std::uint64_t refused_for_space_ = 0;
};

struct PlacedReplica {
  NodeId node;
  broker::ReplicaView view;
};

class Cluster {
 public:
  /// Its nodes are down until they are started.
  Cluster(World& world, Journal& journal, const Plan& plan, const Programs& further);

  std::deque<Server>& servers() { return servers_; }
  Server& server(NodeId node) { return servers_.at(node.value - 1); }
  [[nodiscard]] const std::vector<std::string>& addresses() const { return addresses_; }
  /// Those of the nodes that are serving.
  [[nodiscard]] std::vector<PlacedReplica> replicas() const;
  /// The nodes, other than `asker`, that an operator would tell a new one to join.
  [[nodiscard]] std::vector<NodeId> contacts(NodeId asker) const;

 private:
  std::vector<std::string> addresses_;
  std::deque<Server> servers_;
};

/// Where the node listens.
std::string address_of(NodeId node);
std::string mqtt_address_of(NodeId node);
std::string kafka_address_of(NodeId node);

}  // namespace weir::sim
