#pragma once

#include <deque>
#include <optional>
#include <string>

#include "core/frontends/gateway.h"
#include "core/frontends/http/websocket.h"
#include "core/frontends/mqtt/server.h"
#include "core/frontends/port.h"

namespace weir::mqtt {

/// What differs between a front end's listeners: WebSocket, and whom each lets through to the port
/// that they share. Must outlive that port.
class Listeners {
 public:
  Listeners(Environment environment, const Config& config, const frontends::Gateway& gateway,
            trace::Tracer tracer)
      : environment_(environment), config_(config), gateway_(gateway), tracer_(tracer) {}

  /// Gives the endpoints with their chosen ports, as `Endpoints::text`.
  Result<std::string> open(frontends::Port& port);

 private:
  [[nodiscard]] bool admits(const Endpoint& endpoint, const Socket& socket);
  [[nodiscard]] std::optional<http::Refusal> judge_origin(const Endpoint& endpoint,
                                                          const http::Request& request,
                                                          bool certified) const;
  /// Logs at a limited rate.
  void complain(const Endpoint& endpoint, const std::string& why);

  Environment environment_;
  const Config& config_;
  const frontends::Gateway& gateway_;
  trace::Tracer tracer_;
  std::deque<http::WebSocketPolicy> policies_;
  std::optional<MonotonicTime> complained_;
};

}  // namespace weir::mqtt
