#include "server/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "server/terminal/text_file.h"
#include "server/terminal/values.h"

namespace weir::server {
namespace {

/// The entries of a comma-separated list, without the blank ones.
std::vector<std::string_view> entries_of(const std::string& text) {
  std::vector<std::string_view> entries;
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view entry = trimmed({part.begin(), part.end()});
    if (!entry.empty()) entries.push_back(entry);
  }
  return entries;
}

Result<mqtt::Endpoints> parse_endpoints(const std::string& text) {
  const auto& prefixes = mqtt::kSchemePrefixes;
  mqtt::Endpoints endpoints;
  for (const std::string_view entry : entries_of(text)) {
    const std::size_t mark = entry.find("://");
    const std::size_t start = mark == std::string_view::npos ? 0 : mark + 3;
    const auto* const prefix = std::ranges::find(prefixes, entry.substr(0, start));
    if (prefix == prefixes.end()) {
      return fail(ErrorCode::invalid_argument,
                  fmt::format("the scheme of '{}' is not mqtt, mqtts, ws or wss", entry));
    }
    if (entry.find('/', start) != std::string_view::npos) {
      return fail(ErrorCode::invalid_argument,
                  fmt::format("'{}' has a path; leave it out, since any path is served", entry));
    }
    const auto address = host_and_port(std::string(entry.substr(start)));
    if (!address) return fail(address.error());
    endpoints.push_back({*address, static_cast<mqtt::Scheme>(prefix - prefixes.begin())});
  }
  if (endpoints.empty()) return fail(ErrorCode::invalid_argument, "the list of HOST:PORT is empty");
  return endpoints;
}

Result<std::vector<std::string>> parse_origins(const std::string& text) {
  std::vector<std::string> origins;
  for (const std::string_view entry : entries_of(text)) {
    const std::size_t mark = entry.find("://");
    const bool site = mark != std::string_view::npos && mark > 0 && mark + 3 < entry.size() &&
                      entry.find_first_of("/*", mark + 3) == std::string_view::npos;
    if (!site && entry != "*") {
      return fail(ErrorCode::invalid_argument,
                  fmt::format("'{}' is neither * nor an origin such as https://app.example, which "
                              "has no path",
                              entry));
    }
    origins.emplace_back(entry);
  }
  return origins;
}

Result<std::vector<node::Peer>> parse_peers(const std::string& text) {
  std::vector<node::Peer> peers;
  for (const std::string_view entry : entries_of(text)) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos) {
      return fail(ErrorCode::invalid_argument, fmt::format("'{}' is not ID=HOST:PORT", entry));
    }
    const auto id = node_id(std::string(trimmed(entry.substr(0, equals))));
    if (!id) return fail(id.error());
    const auto address = host_and_port(std::string(trimmed(entry.substr(equals + 1))));
    if (!address) return fail(address.error());
    peers.push_back({*id, *address});
  }
  // If a blank list counted as no peers, the node would found a new cluster.
  if (peers.empty()) return fail(ErrorCode::invalid_argument, "the list of ID=HOST:PORT is empty");
  return peers;
}

std::string format_peers(const std::vector<node::Peer>& peers) {
  std::string text;
  for (const node::Peer& peer : peers) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", peer.id.value, peer.address);
  }
  return text;
}

Result<bool> parse_toggle(const std::string& text) {
  if (text == "true" || text == "false") return text == "true";
  return fail(ErrorCode::invalid_argument, fmt::format("'{}' is not true or false", text));
}

Result<std::string> parse_path(const std::string& text) {
  if (text.empty() || text.find('\0') != std::string::npos) {
    return fail(ErrorCode::invalid_argument, "a path cannot be empty or hold a zero byte");
  }
  return text;
}

class SettingsTable {
 public:
  void begin_group(std::string name) { group_ = std::move(name); }

  void add(const char* name, Setting::Kind kind, const char* type, auto& target, auto parse,
           auto format, const char* help) {
    const auto set = [&target, parse](const std::string& text) {
      return parse(text).map([&](auto value) { target = std::move(value); });
    };
    rows_.push_back({name, kind, type, group_, help, set,
                     [&target, format]() -> std::string { return format(target); }});
  }

  void path(const char* name, const char* type, std::string& target, const char* help) {
    add(name, Setting::Kind::path, type, target, parse_path, std::identity(), help);
  }
  void address(const char* name, std::string& target, const char* help) {
    add(name, Setting::Kind::value, "HOST:PORT", target, host_and_port, std::identity(), help);
  }
  void size(const char* name, auto& target, const char* help) {
    add(name, Setting::Kind::value, "SIZE", target, parse_size, format_size, help);
  }
  /// For a size whose default depends on other settings.
  void size(const char* name, std::optional<std::size_t>& target, const char* help) {
    const auto format = [](std::optional<std::size_t> bytes) {
      return bytes ? format_size(*bytes) : "";
    };
    add(name, Setting::Kind::value, "SIZE", target, parse_size, format, help);
  }
  void number(const char* name, std::size_t& target, const char* help) {
    const auto format = [](std::size_t value) { return std::to_string(value); };
    add(name, Setting::Kind::value, "N", target, count<std::size_t, 1>, format, help);
  }
  /// `names` are those of the enumeration's values, in their order.
  template <class Enum>
  void choice(const char* name, const char* type, Enum& target, auto names, const char* help) {
    const auto parse = [names](const std::string& text) -> Result<Enum> {
      const auto found = std::ranges::find(names, text);
      if (found != names.end()) return static_cast<Enum>(found - names.begin());
      return fail(ErrorCode::invalid_argument,
                  fmt::format("'{}' is not one of {}", text, fmt::join(names, ", ")));
    };
    const auto format = [names](Enum value) {
      return std::string(names.at(static_cast<std::size_t>(value)));
    };
    add(name, Setting::Kind::value, type, target, parse, format, help);
  }

  std::vector<Setting> take() { return std::move(rows_); }

 private:
  std::string group_;
  std::vector<Setting> rows_;
};

}  // namespace

std::vector<Setting> settings_of(ServerSettings& server) {
  using Kind = Setting::Kind;
  node::NodeConfig& node = server.node;
  SettingsTable table;

  table.begin_group("The node");
  table.path("data", "DIR", server.data, "The node's own directory");
  table.address("listen", node.listen, "For clients and peers; its entry in --peers if it has one");
  table.address("advertise", node.advertise, "Where others are told to find this node");
  mqtt::Config& mqtt = server.front_ends.mqtt;
  const auto format_endpoints = [](const mqtt::Endpoints& all) { return all.text(); };
  table.add("mqtt", Kind::list, "[SCHEME://]HOST:PORT", mqtt.listen, parse_endpoints,
            format_endpoints, "Speak MQTT here, as mqtt, mqtts, ws or wss; may be repeated");
  const auto format_origins = [](const std::vector<std::string>& all) {
    return fmt::format("{}", fmt::join(all, ","));
  };
  table.add("mqtt-origin", Kind::list, "ORIGIN", mqtt.origins, parse_origins, format_origins,
            "A site whose pages may use MQTT over WebSocket; may be repeated");
  table.address("kafka", server.front_ends.kafka.listen, "Speak Kafka's protocol here");
  table.address("kafka-advertise", server.front_ends.kafka.advertise,
                "Where Kafka's clients are told to find this node");
  const auto format_toggle = [](bool on) { return on ? "true" : "false"; };
  table.add("kafka-auto-create", Kind::toggle, "", server.front_ends.kafka.creates_topics,
            parse_toggle, format_toggle,
            "Make a topic when a Kafka client first uses it; on, unless given as =false");
  table.address("http", server.front_ends.http.listen,
                "Serve the HTTP API, the console and metrics here");
  table.add("http-origin", Kind::list, "ORIGIN", server.front_ends.http.sites.origins,
            parse_origins, format_origins,
            "A site whose pages may use the HTTP API, or a name of this node; may be repeated");
  table.size("reserve", node.tuning.reserve_bytes, "Refuse writes with less free disk than this");
  table.add("scrub-interval", Kind::value, "DURATION", node.tuning.scrub_interval,
            parse_positive_duration, format_duration,
            "The pause between checks of all stored files");
  table.add("claim-timeout", Kind::value, "DURATION", node.tuning.claim_timeout,
            parse_positive_duration, format_duration,
            "A tracker that is silent for this long loses its segments");

  table.begin_group("The cluster");
  const auto format_id = [](NodeId id) { return std::to_string(id.value); };
  table.add("node", Kind::value, "ID", node.id, node_id, format_id, "This node's number, from 1");
  table.add("peers", Kind::list, "ID=HOST:PORT,...", node.peers, parse_peers, format_peers,
            "The cluster's founders, this node included");
  table.address("join", node.join, "Instead of --peers: any node of the cluster to join");
  table.add("replace-after", Kind::value, "DURATION", node.tuning.replace_after,
            parse_positive_duration, format_duration,
            "A node that is down for this long has its replicas rebuilt");
  table.add("zone", Kind::value, "NAME", node.zone, any_text, std::identity(),
            "Replicas are spread across zones");

  table.begin_group("Security");
  table.path("tls-cert", "FILE", server.tls.certificate, "With the common name node-ID");
  table.path("tls-key", "FILE", server.tls.key, "The certificate's private key");
  table.path("tls-ca", "FILE", server.tls.ca, "The authority that signs nodes and users");
  table.path("public-tls-cert", "FILE", server.public_certificate,
             "Shown to clients of MQTT, Kafka and HTTP in place of --tls-cert");
  table.path("public-tls-key", "FILE", server.public_key, "That certificate's private key");
  table.add("insecure", Kind::toggle, "", server.insecure, parse_toggle, format_toggle,
            "Beyond loopback: go without TLS, and admit anyone until a user is defined");

  table.begin_group("Monitoring");
  table.address("metrics", server.metrics, "Serve /metrics and /health here, over plain HTTP");
  table.choice("log-format", "text|json", server.log.format, kLogFormatNames,
               "Of the lines on standard error");
  table.choice("log-level", "LEVEL", server.log.level, kLogLevelNames,
               "The least that is logged: debug, info, warning or error");

  table.begin_group("Limits");
  table.size("memory", server.memory.total,
             "For caches and buffers; by default half of the machine's or the cgroup's, from "
             "256MiB to 2GiB");
  table.size("max-message-bytes", node.limits.max_message_bytes,
             "A message's payload, key and headers together");
  table.number("max-connections", node.limits.max_connections, "Connections at once");
  table.number("max-requests-in-flight", node.limits.max_requests_in_flight,
               "Unanswered requests of one connection");
  const auto format_window = [](std::uint16_t messages) { return std::to_string(messages); };
  table.add("mqtt-max-in-flight", Kind::value, "N", mqtt.max_in_flight,
            count<std::uint16_t, 1, 1024>, format_window,
            "Unacknowledged messages for one client of MQTT 3.1 or 3.1.1");
  table.size("max-buffered-bytes", server.memory.max_buffered_bytes,
             "Requests and unsent replies of one connection; by default from --memory");
  table.size("max-total-buffered-bytes", server.memory.max_total_buffered_bytes,
             "Requests, partial frames and unsent replies of all connections; likewise");
  table.size("max-subscription-bytes", server.memory.max_subscription_bytes,
             "What may wait for one subscriber before it is disconnected; likewise");
  return table.take();
}

}  // namespace weir::server
