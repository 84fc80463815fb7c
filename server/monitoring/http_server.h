#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/frontends/http/request.h"
#include "core/frontends/port.h"

namespace weir::server {

/// Answers one GET or HEAD on each connection. A caller can hold little memory, and not for long:
/// the oldest connection makes way for a new one, so hanging callers lock nobody out.
class HttpServer {
 public:
  static constexpr std::size_t kMaxConnections = 16;
  static constexpr std::size_t kMaxRequestBytes = http::RequestParser::kMaxHeadBytes;
  static constexpr Duration kTimeLimit = std::chrono::seconds(10);

  struct Page {
    unsigned status = 200;
    std::string body;
    std::string_view type = "text/plain; charset=utf-8";
  };
  struct Login {
    std::string user;
    std::string password;
  };
  struct Request {
    std::string path;
    /// From Basic authentication (RFC 7617).
    std::optional<Login> login;
    /// Expires with the connection.
    std::weak_ptr<void> wanted;
  };
  /// May be called at once or later, and does nothing once the connection has gone.
  using Reply = std::function<void(const Page&)>;
  using Handler = std::function<void(const Request&, const Reply&)>;

  HttpServer(Environment environment, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  /// Gives the address, with the chosen port if port 0 was asked for.
  Result<std::string> listen(const std::string& address) { return port_.listen(address); }

 private:
  class Exchange;

  Handler handler_;
  frontends::Port port_;
};

}  // namespace weir::server
