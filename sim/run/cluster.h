#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "core/broker/node.h"
#include "sim/plan/plan.h"
#include "sim/run/journal.h"
#include "sim/world/world.h"

namespace weir::sim {

/// A host that runs a broker node whenever nothing holds it down.
class Server final : private trace::Sink {
 public:
  Server(World& world, Journal& journal, broker::NodeConfig config);

  [[nodiscard]] NodeId id() const { return config_.id; }
  [[nodiscard]] Host& host() const { return host_; }
  /// Null while it is down.
  [[nodiscard]] Process* process() const { return process_; }
  /// Null unless it has recovered and can act.
  [[nodiscard]] broker::Node* serving() const;

  /// Each of these two holds the node down until a matching `release`. It begins with one hold.
  void crash();
  PowerLoss cut_power(std::uint32_t keep_percent);
  void release();

 private:
  void record(const trace::Event& event) override;
  [[nodiscard]] bool wants_detail() const override { return true; }
  void boot();
  void hold();
  void restart_after_failure();

  World& world_;
  Journal& journal_;
  broker::NodeConfig config_;
  Host& host_;
  Rng rng_;
  Process* process_ = nullptr;
  broker::Node* node_ = nullptr;
  bool ready_ = false;
  int holds_ = 1;
};

struct PlacedReplica {
  NodeId node;
  broker::ReplicaView view;
};

class Cluster {
 public:
  /// Its nodes are down until they are released.
  Cluster(World& world, Journal& journal, const Plan& plan);

  std::deque<Server>& servers() { return servers_; }
  Server& server(NodeId node) { return servers_.at(node.value - 1); }
  [[nodiscard]] const std::vector<std::string>& addresses() const { return addresses_; }
  /// Those of the nodes that are serving.
  [[nodiscard]] std::vector<PlacedReplica> replicas() const;

 private:
  std::vector<std::string> addresses_;
  std::deque<Server> servers_;
};

}  // namespace weir::sim
