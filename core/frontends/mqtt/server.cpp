#include "core/frontends/mqtt/server.h"

#include <map>
#include <utility>

#include "core/frontends/mqtt/connection.h"

namespace weir::mqtt {

class Server::Impl {
 public:
  Impl(Environment environment, node::Node& node, Config config, trace::Tracer tracer)
      : config_(std::move(config)),
        gateway_(environment, node, config_.admit_anonymous),
        passwords_(environment, gateway_),
        server_context_{environment,
                        config_,
                        tracer,
                        gateway_,
                        port_,
                        passwords_,
                        [this](const std::string& name) -> NamespaceContext& {
                          return namespace_context(name);
                        }},
        port_(environment, config_.limits,
              {[this](frontends::Channel& channel) {
                 return std::make_unique<Connection>(server_context_, channel);
               },
               [this] { follow_catalog(); }}) {}

  Result<std::string> listen() { return port_.listen(config_.listen); }

  void stop(Callback stopped) {
    for_each([](Connection& connection) {
      connection.close({Reason::server_shutting_down, "the node is stopping"});
    });
    port_.stop(std::move(stopped));
  }

  [[nodiscard]] std::size_t clients() const { return server_context_.clients; }

 private:
  void for_each(auto visit) {
    port_.for_each(
        [&visit](frontends::Channel::Speaker& each) { visit(static_cast<Connection&>(each)); });
  }

  NamespaceContext& namespace_context(const std::string& name) {
    const auto admit_all = [this] { for_each([](Connection& each) { each.admit(); }); };
    return namespaces_.try_emplace(name, server_context_, name, admit_all).first->second;
  }

  void follow_catalog() {
    const CatalogVersion version = gateway_.version();
    if (std::exchange(followed_, version) == version || version == CatalogVersion()) return;
    // A session store may have wills to publish, even when all its clients have gone.
    for (const std::string& name : gateway_.namespaces_with(wire::DestinationKind::session_store))
      namespace_context(name);
    for_each([](Connection& connection) { connection.review(); });
  }

  Config config_;
  frontends::Gateway gateway_;
  frontends::Passwords passwords_;
  ServerContext server_context_;
  std::map<std::string, NamespaceContext> namespaces_;
  CatalogVersion followed_;
  /// Declared last and so destroyed first, since the port's connections use the other members.
  frontends::Port port_;
};

Server::Server(Environment environment, node::Node& node, Config config, trace::Tracer tracer)
    : impl_(std::make_unique<Impl>(environment, node, std::move(config), tracer)) {}

Server::~Server() = default;

Result<std::string> Server::listen() { return impl_->listen(); }

void Server::stop(Callback stopped) { impl_->stop(std::move(stopped)); }

std::size_t Server::clients() const { return impl_->clients(); }

}  // namespace weir::mqtt
