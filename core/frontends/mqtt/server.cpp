#include "core/frontends/mqtt/server.h"

#include <map>
#include <utility>

#include "core/frontends/mqtt/connection.h"

namespace weir::mqtt {
namespace {

class Server final : public frontends::FrontEnd {
 public:
  Server(Environment environment, node::Node& node, const Config& config, trace::Tracer tracer)
      : server_context_{environment,
                        config,
                        tracer,
                        {environment, node, config.admit_anonymous},
                        port_,
                        [this](const std::string& name) -> NamespaceContext& {
                          return namespace_context(name);
                        }},
        port_(environment, server_context_.config.limits,
              {[this](frontends::Channel& channel) {
                 return std::make_unique<Connection>(server_context_, channel);
               },
               [this] { follow_catalog(); }}) {}

  Result<std::string> listen() override { return port_.listen(server_context_.config.listen); }

  void stop(Callback stopped) override {
    port_.for_each<Connection>([](Connection& connection) {
      connection.close({Reason::server_shutting_down, "the node is stopping"});
    });
    port_.stop(std::move(stopped));
  }

  /// The clients that have been admitted, or are waiting to be.
  [[nodiscard]] std::size_t clients() const override { return server_context_.clients; }

 private:
  NamespaceContext& namespace_context(const std::string& name) {
    const auto admit_all = [this] {
      port_.for_each<Connection>([](Connection& each) { each.admit(); });
    };
    return namespaces_.try_emplace(name, server_context_, name, admit_all).first->second;
  }

  void follow_catalog() {
    const frontends::Gateway& gateway = server_context_.gateway;
    const CatalogVersion version = gateway.version();
    if (std::exchange(followed_, version) == version || version == CatalogVersion()) return;
    // A session store may have wills to publish, even when all its clients have gone.
    for (const std::string& name : gateway.namespaces_with(wire::DestinationKind::session_store))
      namespace_context(name);
    port_.for_each<Connection>([](Connection& connection) { connection.review(); });
  }

  ServerContext server_context_;
  std::map<std::string, NamespaceContext> namespaces_;
  CatalogVersion followed_;
  /// Declared last and so destroyed first, since the port's connections use the other members.
  frontends::Port port_;
};

}  // namespace

std::unique_ptr<frontends::FrontEnd> make_server(Environment environment, node::Node& node,
                                                 const Config& config, trace::Tracer tracer) {
  return std::make_unique<Server>(environment, node, config, tracer);
}

}  // namespace weir::mqtt
