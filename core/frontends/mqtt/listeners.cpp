#include "core/frontends/mqtt/listeners.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/frontends/http/upgrade.h"

namespace weir::mqtt {
namespace {

constexpr Duration kListenerQuietTime = std::chrono::seconds(5);

}  // namespace

Result<std::string> Listeners::open(frontends::Port& port) {
  Endpoints bound;
  for (const Endpoint& endpoint : config_.listen) {
    const http::WebSocketPolicy& policy = policies_.emplace_back(http::WebSocketPolicy{
        {"mqtt", "mqttv3.1"},
        [this, &endpoint](const http::Request& request, bool certified) {
          return judge_origin(endpoint, request, certified);
        },
        [this, &endpoint](const std::string& why) { complain(endpoint, why); }});
    const auto prepare = [this, &endpoint,
                          &policy](std::unique_ptr<Socket> socket) -> std::unique_ptr<Socket> {
      if (!admits(endpoint, *socket)) return nullptr;
      if (!endpoint.websocket()) return socket;
      return http::accept_websocket(environment_, std::move(socket), policy);
    };
    Network& network = endpoint.network != nullptr ? *endpoint.network : environment_.network;
    Result<std::string> address = port.listen(network, endpoint.address, prepare);
    if (!address) return address;
    bound.push_back({std::move(*address), endpoint.scheme});
  }
  return bound.text();
}

bool Listeners::admits(const Endpoint& endpoint, const Socket& socket) {
  // Unless another listener admits anonymous clients, the connection refuses them, with a CONNACK.
  if (endpoint.admit_anonymous || !config_.admit_anonymous) return true;
  if (socket.peer_identity() || gateway_.has_users()) return true;
  complain(endpoint, gateway_.serves() ? "no user is defined yet, so a client needs a certificate"
                                       : "the node does not know its users yet");
  return false;
}

// A browser lets any site's page open a WebSocket to any address, and names that site as the
// Origin. Another site's page is let in only where it must give a password, which the browser does
// not supply by itself as it does a certificate.
std::optional<http::Refusal> Listeners::judge_origin(const Endpoint& endpoint,
                                                     const http::Request& request,
                                                     bool certified) const {
  const std::optional<std::string_view> origin = request.field("origin");
  if (!origin || (gateway_.has_users() && !certified)) return std::nullopt;
  const std::string host = http::host_of(*origin);
  // Any site can point its own name at 127.0.0.1, so on loopback the same host proves nothing.
  const bool same_host =
      !endpoint.loopback && host == http::host_of(request.field("host").value_or(""));
  const bool listed = std::ranges::any_of(config_.origins, [&origin](const std::string& allowed) {
    return allowed == "*" || http::lower_case(allowed) == http::lower_case(*origin);
  });
  if (same_host || listed || http::names_loopback(host)) return std::nullopt;
  if (!certified && !gateway_.serves())
    return http::Refusal{503, "the node does not know its users yet"};
  return http::Refusal{
      403, fmt::format("a page from {:?} may not connect {}; allow it with --mqtt-origin",
                       origin->substr(0, 256),
                       certified ? "with a certificate" : "while no user is defined")};
}

void Listeners::complain(const Endpoint& endpoint, const std::string& why) {
  const MonotonicTime now = environment_.clock.now();
  if (complained_ && now - *complained_ < kListenerQuietTime) return;
  complained_ = now;
  tracer_.notice(trace::Level::warning,
                 fmt::format("an MQTT connection to {} was closed: {}", endpoint.text(), why));
}

}  // namespace weir::mqtt
