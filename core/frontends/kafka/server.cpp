#include "core/frontends/kafka/server.h"

#include <map>
#include <utility>

#include "core/frontends/kafka/connection.h"

namespace weir::kafka {
namespace {

constexpr Duration kComplaintInterval = std::chrono::seconds(5);

class Server final : public ServerContext {
 public:
  Server(Environment io, node::Node& node, const Config& settings, trace::Tracer log)
      : ServerContext(io, node, settings, log, port_),
        node_(node),
        port_(io, config.limits,
              {[this](frontends::Channel& channel) {
                 return std::make_unique<Connection>(*this, channel);
               },
               [] {}}) {}

  Result<std::string> listen() override {
    return port_.listen(config.listen).map([this](std::string bound) {
      const bool everywhere = bound.starts_with("0.0.0.0:") || bound.starts_with("[::]:");
      address = !config.advertise.empty() ? config.advertise
                : everywhere              ? config.host + bound.substr(bound.rfind(':'))
                                          : bound;
      node_.announce_kafka(address);
      return bound;
    });
  }

  void stop(Callback stopped) override {
    port_.for_each<Connection>(&Connection::wind_down);
    port_.stop(std::move(stopped));
  }

 private:
  NamespaceContext& namespace_context(const std::string& name) override {
    return namespaces_
        .try_emplace(name, *this, name, [this] { port_.for_each<Connection>(&Connection::resume); })
        .first->second;
  }

  void complain(const std::string& why) override {
    const MonotonicTime now = environment.clock.now();
    if (complained_ && now - *complained_ < kComplaintInterval) return;
    complained_ = now;
    tracer.notice(trace::Level::warning, "a Kafka connection was closed: " + why);
  }

  node::Node& node_;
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
