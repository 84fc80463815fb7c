#include "core/frontends/kafka/server.h"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "core/frontends/kafka/connection.h"

namespace weir::kafka {
namespace {

constexpr Duration kComplaintInterval = std::chrono::seconds(5);

class Server final : public frontends::FrontEnd {
 public:
  Server(Environment environment, node::Node& node, const Config& config, trace::Tracer tracer)
      : node_(node),
        server_context_{environment,
                        config,
                        tracer,
                        {environment, node, config.admit_anonymous},
                        port_,
                        [this](const std::string& name) -> NamespaceContext& {
                          return namespace_context(name);
                        },
                        [this](const std::string& why) { complain(why); }},
        port_(environment, server_context_.config.limits,
              {[this](frontends::Channel& channel) {
                 return std::make_unique<Connection>(server_context_, channel);
               },
               [] {}}) {}

  Result<std::string> listen() override {
    const Config& config = server_context_.config;
    return port_.listen(config.listen).map([&](std::string address) {
      const bool everywhere = address.starts_with("0.0.0.0:") || address.starts_with("[::]:");
      server_context_.address = !config.advertise.empty() ? config.advertise
                                : everywhere ? config.host + address.substr(address.rfind(':'))
                                             : address;
      node_.announce_kafka(server_context_.address);
      return address;
    });
  }

  void stop(Callback stopped) override {
    port_.for_each<Connection>(&Connection::wind_down);
    port_.stop(std::move(stopped));
  }

  [[nodiscard]] std::size_t clients() const override { return port_.channels(); }

 private:
  NamespaceContext& namespace_context(const std::string& name) {
    return namespaces_
        .try_emplace(name, server_context_, name,
                     [this] { port_.for_each<Connection>(&Connection::resume); })
        .first->second;
  }

  void complain(const std::string& why) {
    const MonotonicTime now = server_context_.environment.clock.now();
    if (complained_ && now - *complained_ < kComplaintInterval) return;
    complained_ = now;
    server_context_.tracer.notice(trace::Level::warning, "a Kafka connection was closed: " + why);
  }

  node::Node& node_;
  ServerContext server_context_;
  std::map<std::string, NamespaceContext> namespaces_;
  std::optional<MonotonicTime> complained_;
  /// Declared last and so destroyed first, since the port's connections use the other members.
  frontends::Port port_;
};

}  // namespace

std::unique_ptr<frontends::FrontEnd> make_server(Environment environment, node::Node& node,
                                                 const Config& config, trace::Tracer tracer) {
  return std::make_unique<Server>(environment, node, config, tracer);
}

}  // namespace weir::kafka
