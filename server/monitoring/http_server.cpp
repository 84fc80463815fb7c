#include "server/monitoring/http_server.h"

#include <boost/beast/core/detail/base64.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <fmt/core.h>

#include <utility>

#include "core/base/callbacks.h"

namespace weir::cli {

namespace http = boost::beast::http;

namespace {

/// Nothing unless the value of an Authorization header is Basic's "USER:PASSWORD" in Base64.
std::optional<HttpServer::Login> basic_login(boost::beast::string_view header) {
  namespace base64 = boost::beast::detail::base64;
  const boost::beast::string_view scheme = "Basic ";
  if (!boost::beast::iequals(header.substr(0, scheme.size()), scheme)) return std::nullopt;
  header.remove_prefix(scheme.size());
  std::string text(header.size(), '\0');
  text.resize(base64::decode(text.data(), header.data(), header.size()).first);
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) return std::nullopt;
  return HttpServer::Login{text.substr(0, colon), text.substr(colon + 1)};
}

}  // namespace

class HttpServer::Exchange final : Socket::Handler {
 public:
  Exchange(HttpServer& server, std::uint64_t id, std::unique_ptr<Socket> socket)
      : server_(server), id_(id), socket_(std::move(socket)), limit_(server.environment_.clock) {
    parser_.header_limit(kMaxRequestBytes);
    limit_.set(kTimeLimit, [this] { end(); });
    socket_->start(*this);
  }

 private:
  void on_bytes(std::string_view bytes) override {
    input_.append(bytes.substr(0, kMaxRequestBytes - input_.size()));
    boost::beast::error_code error;
    parser_.put(boost::asio::buffer(input_), error);
    if (error == http::error::need_more && input_.size() < kMaxRequestBytes) return;
    if (error == http::error::need_more || error == http::error::header_limit) {
      return answer({431, fmt::format("a request is at most {} bytes\n", kMaxRequestBytes)});
    }
    if (error) return answer({400, fmt::format("this is not HTTP: {}\n", error.message())});
    const auto& request = parser_.get();
    if (request.method() != http::verb::get && request.method() != http::verb::head) {
      return answer({405, "only GET and HEAD are served\n"});
    }
    const std::string_view target(request.target().data(), request.target().size());
    Request asked{std::string(target.substr(0, target.find('?'))), {}, lifetime_.watch()};
    if (const auto header = request.find(http::field::authorization); header != request.end()) {
      asked.login = basic_login(header->value());
      if (!asked.login) return answer({401, "a login is Basic, with a user and a password\n"});
    }
    socket_->pause_reading(true);
    server_.handler_(asked, lifetime_.guard([this](const Page& page) { answer(page); }));
  }

  void answer(const Page& page) {
    const auto reason = http::obsolete_reason(http::int_to_status(page.status));
    const bool head = parser_.get().method() == http::verb::head;
    socket_->pause_reading(true);
    socket_->write(Bytes(fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n"
        "{}Connection: close\r\n\r\n{}",
        page.status, std::string_view(reason.data(), reason.size()), page.type, page.body.size(),
        page.status == 401 ? "WWW-Authenticate: Basic realm=\"weir\"\r\n" : "",
        head ? std::string_view() : page.body)));
    if (socket_->unsent() == 0) end();
  }

  void on_drained() override { end(); }
  void on_closed(Error /*why*/) override { end(); }
  /// Destroys this exchange.
  void end() { server_.exchanges_.erase(std::uint64_t{id_}); }

  HttpServer& server_;
  std::uint64_t id_;
  std::unique_ptr<Socket> socket_;
  std::string input_;
  http::request_parser<http::empty_body> parser_;
  Timer limit_;
  Lifetime lifetime_;
};

HttpServer::HttpServer(Environment environment, Handler handler)
    : environment_(environment), handler_(std::move(handler)) {}

HttpServer::~HttpServer() = default;

Result<std::string> HttpServer::listen(const std::string& address) {
  const auto accept = [this](std::unique_ptr<Socket> socket) {
    if (exchanges_.size() >= kMaxConnections) exchanges_.erase(exchanges_.begin());
    const std::uint64_t id = ++last_id_;
    exchanges_[id] = std::make_unique<Exchange>(*this, id, std::move(socket));
  };
  return environment_.network.listen(address, accept).map([this](std::unique_ptr<Listener> made) {
    listener_ = std::move(made);
    return listener_->address();
  });
}

}  // namespace weir::cli
