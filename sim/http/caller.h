#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/callbacks.h"
#include "weir/io.h"

namespace weir::sim {

struct HttpRequest {
  std::string method;
  std::string target;
  std::string body{};
  /// Further lines of the head, each with its end.
  std::string fields{};
  bool chunked = false;

  [[nodiscard]] std::string bytes(std::string_view host) const;
};

struct HttpResponse {
  int status = 0;
  std::string head;
  std::string body;
};

/// A simulated task's connection to an HTTP server. It shares no code with the server.
class HttpCaller final : private Socket::Handler {
 public:
  HttpCaller(Environment environment, std::string address);

  /// The bytes are queued until the connection is made.
  void send_bytes(const std::string& bytes);
  void send(const HttpRequest& request) { send_bytes(request.bytes(address_)); }

  /// Each blocks, and gives nothing if the connection ends or the time runs out first. A response
  /// without a length comes without its body, which `receive_event` then reads.
  std::optional<HttpResponse> receive(Duration patience);
  /// Up to an empty line.
  std::optional<std::string> receive_event(Duration patience);
  /// Whether the server has closed the connection by then.
  bool await_close(Duration patience);

  /// What the server sends from now on stays on its way.
  void stop_reading();
  [[nodiscard]] bool closed() const { return closed_; }

 private:
  bool await(const std::function<bool()>& done, Duration patience);

  void on_bytes(std::string_view bytes) override;
  void on_drained() override {}
  void on_closed(Error why) override;

  Environment environment_;
  std::string address_;
  std::shared_ptr<Waker> waker_;
  std::unique_ptr<Socket> socket_;
  std::string early_;
  std::string input_;
  bool reading_ = true;
  bool closed_ = false;
  Lifetime lifetime_;
};

}  // namespace weir::sim
