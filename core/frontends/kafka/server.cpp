#include "core/frontends/kafka/server.h"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "core/frontends/kafka/connection.h"

namespace weir::kafka {
namespace {

constexpr Duration kComplaintInterval = std::chrono::seconds(5);

}  // namespace

class Server::Impl {
 public:
  Impl(Environment environment, node::Node& node, Config config, trace::Tracer tracer)
      : node_(node),
        config_(std::move(config)),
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
                        },
                        [this](const std::string& why) { complain(why); }},
        port_(environment, config_.limits,
              {[this](frontends::Channel& channel) {
                 return std::make_unique<Connection>(server_context_, channel);
               },
               [] {}}) {}

  Result<std::string> listen() {
    return port_.listen(config_.listen).map([this](std::string address) {
      const bool everywhere = address.starts_with("0.0.0.0:") || address.starts_with("[::]:");
      server_context_.address = !config_.advertise.empty() ? config_.advertise
                                : everywhere ? config_.host + address.substr(address.rfind(':'))
                                             : address;
      node_.announce_kafka(server_context_.address);
      return address;
    });
  }

  void stop(Callback stopped) {
    for_each(&Connection::wind_down);
    port_.stop(std::move(stopped));
  }

 private:
  void for_each(void (Connection::*act)()) {
    port_.for_each(
        [act](frontends::Channel::Speaker& each) { (static_cast<Connection&>(each).*act)(); });
  }

  NamespaceContext& namespace_context(const std::string& name) {
    return namespaces_
        .try_emplace(name, server_context_, name, [this] { for_each(&Connection::resume); })
        .first->second;
  }

  void complain(const std::string& why) {
    const MonotonicTime now = server_context_.environment.clock.now();
    if (complained_ && now - *complained_ < kComplaintInterval) return;
    complained_ = now;
    server_context_.tracer.notice(trace::Level::warning, "a Kafka connection was closed: " + why);
  }

  node::Node& node_;
  Config config_;
  frontends::Gateway gateway_;
  frontends::Passwords passwords_;
  ServerContext server_context_;
  std::map<std::string, NamespaceContext> namespaces_;
  std::optional<MonotonicTime> complained_;
  /// Declared last and so destroyed first, since the port's connections use the other members.
  frontends::Port port_;
};

Server::Server(Environment environment, node::Node& node, Config config, trace::Tracer tracer)
    : impl_(std::make_unique<Impl>(environment, node, std::move(config), tracer)) {}

Server::~Server() = default;

Result<std::string> Server::listen() { return impl_->listen(); }

void Server::stop(Callback stopped) { impl_->stop(std::move(stopped)); }

}  // namespace weir::kafka
