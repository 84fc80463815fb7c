#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/frontends/http/request.h"
#include "weir/io.h"

namespace weir::http {

inline constexpr Duration kUpgradeTime = std::chrono::seconds(10);

struct WebSocketPolicy {
  /// A client must offer one of these.
  std::vector<std::string> subprotocols;
  /// May refuse a well-formed upgrade. `certified` says that the transport has proved a name.
  std::function<std::optional<Refusal>(const Request&, bool certified)> judge;
  /// Hears why the server has refused an upgrade or a frame.
  std::function<void(const std::string&)> refused;
};

/// The server's end of a WebSocket (RFC 6455) on an accepted socket, as a stream of bytes: the
/// payloads of the client's binary frames in order, whatever their boundaries. Each write is one
/// frame, and what is written before the upgrade is dropped. `policy` outlives the socket.
std::unique_ptr<Socket> accept_websocket(Environment environment, std::unique_ptr<Socket> transport,
                                         const WebSocketPolicy& policy);

}  // namespace weir::http
