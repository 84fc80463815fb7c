#include "core/frontends/mqtt/server.h"

#include <map>
#include <utility>

#include "core/frontends/mqtt/connection.h"
#include "core/frontends/mqtt/listeners.h"

namespace weir::mqtt {
namespace {

class Server final : public ServerContext {
 public:
  Server(Environment io, node::Node& node, const Config& settings, trace::Tracer log)
      : ServerContext(io, node, settings, log, port_),
        port_(io, config.limits,
              {[this](frontends::Channel& channel) {
                 return std::make_unique<Connection>(*this, channel);
               },
               [this] { tick(); }}) {}

  Result<std::string> listen() override { return listeners_.open(port_); }

  void stop(Callback stopped) override {
    port_.for_each<Connection>([](Connection& connection) {
      connection.close({Reason::server_shutting_down, "the node is stopping"});
    });
    port_.stop(std::move(stopped));
  }

  [[nodiscard]] std::vector<frontends::Reading> readings() const override {
    std::uint64_t dropped = live_dropped;
    for (const auto& [name, context] : namespaces_) dropped += context.live_dropped();
    std::vector<frontends::Reading> all{
        {"weir_mqtt_connections", "MQTT clients that have sent their CONNECT.", clients},
        {"weir_mqtt_live_dropped_total",
         "Messages of QoS 0 that a subscriber, or a link to another node, had no room for.",
         dropped}};
    all.push_back({"weir_mqtt_passwords_waiting", "Chosen passwords that wait to be hashed.",
                   gateway.stretcher().waiting()});
    refusals.add_to(all);
    return all;
  }

 private:
  NamespaceContext& namespace_context(const std::string& name) override {
    const auto admit_all = [this] {
      port_.for_each<Connection>([](Connection& each) { each.admit(); });
    };
    return namespaces_.try_emplace(name, *this, name, admit_all).first->second;
  }

  void tick() {
    for (auto& [name, context] : namespaces_) context.live().tick();
    const CatalogVersion version = gateway.version();
    if (std::exchange(followed_, version) == version || version == CatalogVersion()) return;
    port_.for_each<Connection>([](Connection& connection) { connection.review(); });
  }

  std::map<std::string, NamespaceContext> namespaces_;
  CatalogVersion followed_;
  Listeners listeners_{environment, config, gateway, tracer};
  /// Declared last and so destroyed first, since the port's connections use the other members.
  frontends::Port port_;
};

}  // namespace

std::unique_ptr<frontends::FrontEnd> make_server(Environment environment, node::Node& node,
                                                 const Config& config, trace::Tracer tracer) {
  return std::make_unique<Server>(environment, node, config, tracer);
}

}  // namespace weir::mqtt
