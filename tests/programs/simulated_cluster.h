#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "core/node/node.h"
#include "sim/world/world.h"
#include "weir/client.h"

namespace weir::test {

/// Three nodes and an application in a simulated world. Each node has programs of its own.
class SimulatedCluster : private trace::Sink {
 public:
  explicit SimulatedCluster(std::uint64_t seed = 1) : world_(seed) {
    for (std::uint64_t id = 1; id <= 3; ++id) {
      hosts_.push_back(&world_.add_host("n" + std::to_string(id)));
      addresses_.push_back(hosts_.back()->name() + ":1");
      config_.peers.push_back({NodeId(id), addresses_.back()});
    }
  }

  void start(NodeId node, Programs programs) {
    sim::Process& process = hosts_.at(node.value - 1)->spawn();
    node::NodeConfig config = config_;
    config.id = node;
    config.listen = addresses_.at(node.value - 1);
    config.programs = std::move(programs);
    process.make<node::Node>(
        process.environment(), process.disk(), config, trace::Tracer(*this),
        node::Node::Events{nullptr, [this](const Error& why) { failures_ += why.message; }});
  }
  void start_all(const Programs& programs) {
    for (const node::Peer& peer : config_.peers) start(peer.id, programs);
  }
  /// Called by a task, which goes on once the node has been killed and started again.
  void restart(NodeId node, const Programs& programs) {
    world_.after({}, [=, this] {
      hosts_.at(node.value - 1)->crash();
      start(node, programs);
    });
    application_.sleep(std::chrono::milliseconds(1));
  }

  [[nodiscard]] ClientOptions client_options() const { return {.servers = addresses_}; }
  Client connect() { return {application_.environment(), client_options()}; }
  /// Runs `body` as a task of the application, until all its tasks have ended.
  void run(const Callback& body) {
    application_.start(body);
    ASSERT_TRUE(
        world_.run_until([this] { return application_.tasks() == 0; }, std::chrono::minutes(10)));
  }

  /// For the nodes that start from now on.
  node::Tuning& tuning() { return config_.tuning; }
  [[nodiscard]] const std::vector<sim::Host*>& hosts() const { return hosts_; }
  sim::Fabric& fabric() { return world_.fabric(); }
  sim::Process& application() { return application_; }
  [[nodiscard]] const std::vector<std::string>& addresses() const { return addresses_; }
  /// Why nodes have stopped by themselves.
  [[nodiscard]] const std::string& failures() const { return failures_; }
  /// What they have logged at the level of an error.
  [[nodiscard]] const std::string& errors() const { return errors_; }
  [[nodiscard]] std::size_t divergences() const { return divergences_; }

 private:
  void record(const trace::Event& event) override {
    if (std::holds_alternative<trace::Diverged>(event)) ++divergences_;
    const auto* notice = std::get_if<trace::Notice>(&event);
    if (notice != nullptr && notice->level == trace::Level::error) errors_ += notice->text + '\n';
  }
  [[nodiscard]] bool wants_detail() const override { return false; }

  std::string failures_;
  std::string errors_;
  std::size_t divergences_ = 0;
  node::NodeConfig config_;
  std::vector<std::string> addresses_;
  sim::World world_;
  sim::Process& application_ = world_.add_host("app").spawn();
  std::vector<sim::Host*> hosts_;
};

}  // namespace weir::test
