#pragma once

// An HTTP/1.1 server: connections, their limits and their time-outs. A `Site` has the pages.

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/frontends/http/request.h"
#include "core/frontends/port.h"

namespace weir::http {

struct Response {
  unsigned status = 200;
  std::string body{};
  std::string_view type = "text/plain; charset=utf-8";
  /// Further lines of the head, each with its end.
  std::string fields{};
};

class Connection;

/// The way to answer one request. Once that is answered, or its client has gone, no method does
/// anything.
class Exchange {
 public:
  /// `read` is called once the client is known to have read the whole response, and is destroyed
  /// uncalled otherwise. Only an orderly close shows that, so such a response ends the connection.
  void respond(const Response& response, Callback read = nullptr) const;

  /// Sends a head, whose body lasts until the connection ends.
  void begin_stream(const Response& head) const;
  /// `drained` is called once more may be sent. Without it, the stream ends.
  void stream(std::string_view bytes, Callback drained) const;

  /// Holds `object`, in place of any other, until the exchange ends. Its `bytes` count as the
  /// connection's memory.
  void hold(std::shared_ptr<void> object, std::size_t bytes) const;
  /// The same for a request that may take long, so it also watches for the client to hang up.
  void keep(std::shared_ptr<void> waiter) const;

  /// Expires with the exchange.
  [[nodiscard]] const std::weak_ptr<void>& wanted() const { return wanted_; }
  /// The name in the client's certificate.
  [[nodiscard]] std::optional<std::string> certified() const;

 private:
  friend Connection;
  Exchange(Connection& connection, std::weak_ptr<void> wanted)
      : connection_(&connection), wanted_(std::move(wanted)) {}

  Connection* connection_;
  std::weak_ptr<void> wanted_;
};

class Site : public Interface {
 public:
  /// May refuse a request by its head.
  virtual std::optional<Refusal> screen(const Request& request) = 0;
  virtual void serve(Request request, const Exchange& exchange) = 0;
  /// `request` is null unless its head could be read.
  virtual Response explain(const Refusal& refusal, const Request* request) = 0;
};

class Service {
 public:
  struct Options {
    node::Limits limits;
    std::size_t max_head_bytes = RequestParser::kMaxHeadBytes;
    std::size_t max_body_bytes = 0;
    /// Each connection has one request, and the oldest connection makes way for a new one. So
    /// callers that hang lock nobody out, even if there is room for only a few.
    bool brief = false;
  };

  /// The site outlives the service.
  Service(Environment environment, const Options& options, Site& site);

  /// Gives the address, with the chosen port if port 0 was asked for.
  Result<std::string> listen(const std::string& address) { return port_.listen(address); }
  /// Closes each connection once its request has been answered. Then as `Port::stop`.
  void stop(Callback stopped);

  [[nodiscard]] std::size_t connections() const { return port_.channels(); }

 private:
  friend Connection;

  Clock& clock_;
  Options options_;
  Site& site_;
  frontends::Port port_;
};

}  // namespace weir::http
