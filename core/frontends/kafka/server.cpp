#include "core/frontends/kafka/server.h"

#include <map>
#include <utility>

#include "core/frontends/kafka/connection.h"

namespace weir::kafka {
namespace {

constexpr Duration kLagInterval = std::chrono::seconds(5);
/// Room for a message of the largest size to be encoded, within a frame that a node takes.
constexpr std::size_t kRunSlackBytes = std::size_t{64} << 10U;
/// Room for all of a request but its records.
constexpr std::size_t kRequestSlackBytes = std::size_t{1} << 20U;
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
               [this] { measure_lags(); }}) {}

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

  [[nodiscard]] std::vector<frontends::Reading> readings() const override {
    std::vector<frontends::Reading> all{
        {"weir_kafka_connections", "Connections of Kafka's clients.", port_.channels()},
        {"weir_kafka_dropped_connections_total",
         "Kafka connections that the node has closed, for a cause that it logs.", complaints_}};
    for (const auto& [kind, count] : responses) {
      all.push_back(
          {"weir_kafka_requests_total",
           "Kafka requests that have ended, by the first error code in the response, or 0.",
           count,
           {{"request", std::string(find_api(kind.first)->name)},
            {"error", std::to_string(static_cast<int>(kind.second))}}});
    }
    for (const auto& [name, context] : namespaces_) {
      for (const auto& [of, lag] : context.group_lags.lags()) {
        all.push_back(
            {"weir_kafka_group_lag_messages",
             "Records after a Kafka group's committed positions. One node reports each group.",
             lag,
             {{"namespace", name}, {"group", of.first}, {"topic", of.second}}});
      }
    }
    return all;
  }

 private:
  void measure_lags() {
    const MonotonicTime now = environment.clock.now();
    if (!config.measures_lag || now < lags_due_) return;
    lags_due_ = now + kLagInterval;
    for (const std::string& name : gateway.namespaces_with(wire::DestinationKind::groups)) {
      NamespaceContext& context = namespace_context(name);
      if (!context.catch_up()) {
        lags_due_ = now + kLagInterval / 5;
        continue;
      }
      context.lists_groups() ? context.group_lags.measure() : context.group_lags.forget();
    }
  }

  NamespaceContext& namespace_context(const std::string& name) override {
    return namespaces_
        .try_emplace(name, *this, name, [this] { port_.for_each<Connection>(&Connection::resume); })
        .first->second;
  }

  void complain(const std::string& why) override {
    ++complaints_;
    const MonotonicTime now = environment.clock.now();
    if (complained_ && now - *complained_ < kComplaintInterval) return;
    complained_ = now;
    tracer.notice(trace::Level::warning, "a Kafka connection was closed: " + why);
  }

  node::Node& node_;
  std::map<std::string, NamespaceContext> namespaces_;
  std::optional<MonotonicTime> complained_;
  std::uint64_t complaints_ = 0;
  MonotonicTime lags_due_{};
  /// Declared last and so destroyed first, since the port's connections use the other members.
  frontends::Port port_;
};

}  // namespace

std::size_t Config::max_batch_bytes() const {
  const std::size_t held = std::min(limits.max_buffered_bytes, node::Limits().max_buffered_bytes);
  return std::max({limits.max_message_bytes, wire::kMaxBatchBytes, held}) + kRunSlackBytes;
}

std::size_t Config::max_request_bytes() const {
  constexpr std::size_t kKafkasOwn = std::size_t{100} << 20U;
  return std::max(std::max(limits.max_message_bytes, wire::kMaxBatchBytes) + kRequestSlackBytes,
                  std::min(kKafkasOwn, limits.max_total_buffered_bytes / 2));
}

std::unique_ptr<frontends::FrontEnd> make_server(Environment environment, node::Node& node,
                                                 const Config& config, trace::Tracer tracer) {
  return std::make_unique<Server>(environment, node, config, tracer);
}

}  // namespace weir::kafka
