#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/io.h"

namespace weir::mqtt {

/// With `none`, a listener uses TLS if the node has a certificate.
enum class Scheme : std::uint8_t { none, mqtt, mqtts, ws, wss };
/// What stands before the address, for each `Scheme`.
inline constexpr std::array<std::string_view, 5> kSchemePrefixes{"", "mqtt://", "mqtts://", "ws://",
                                                                 "wss://"};

/// Where and how one listener takes clients.
struct Endpoint {
  std::string address;
  Scheme scheme = Scheme::none;
  /// Only this machine can reach the address.
  bool loopback = true;
  /// If not, a client of this listener needs a certificate while no user is defined, even though
  /// the front end admits others without.
  bool admit_anonymous = true;
  /// Provides TLS, or its absence. Null means the front end's own network.
  Network* network = nullptr;

  [[nodiscard]] bool websocket() const { return scheme == Scheme::ws || scheme == Scheme::wss; }
  /// As `--mqtt` takes it.
  [[nodiscard]] std::string text() const {
    return std::string(kSchemePrefixes.at(static_cast<std::size_t>(scheme))) + address;
  }
};

/// A list of endpoints. A lone HOST:PORT converts to one.
struct Endpoints : std::vector<Endpoint> {
  Endpoints() = default;
  Endpoints(std::string address) { push_back({std::move(address)}); }
  Endpoints(const char* address) : Endpoints(std::string(address)) {}

  /// As `--mqtt` takes them, joined by commas.
  [[nodiscard]] std::string text() const {
    std::string joined;
    for (const Endpoint& each : *this) joined += (joined.empty() ? "" : ",") + each.text();
    return joined;
  }
};

}  // namespace weir::mqtt
