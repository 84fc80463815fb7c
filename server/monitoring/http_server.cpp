#include "server/monitoring/http_server.h"

#include <boost/beast/core/detail/base64.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "core/base/callbacks.h"

namespace weir::server {

namespace http = boost::beast::http;

namespace {

/// A page of metrics may be large, and is never shed.
constexpr node::Limits kHttpLimits{
    .max_connections = HttpServer::kMaxConnections,
    .spare_connections = 0,
    .max_total_buffered_bytes = std::numeric_limits<std::size_t>::max()};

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

class HttpServer::Exchange final : public frontends::Channel::Speaker {
 public:
  Exchange(const Handler& handler, frontends::Channel& channel)
      : handler_(handler), channel_(channel), began_(channel.last_heard()) {
    parser_.header_limit(kMaxRequestBytes);
  }

 private:
  std::size_t on_input(std::string_view input) override {
    const std::size_t room = kMaxRequestBytes - parsed_;
    boost::beast::error_code error;
    const std::size_t taken =
        parser_.put(boost::asio::buffer(input.data(), std::min(input.size(), room)), error);
    parsed_ += taken;
    if (error == http::error::need_more && input.size() < room) return taken;
    // With input left over, the paused channel stops reading. So a caller that has shut its sending
    // side still gets the answer.
    channel_.pause(true);
    serve(error);
    return 0;
  }

  void serve(const boost::beast::error_code& error) {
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
    handler_(asked, lifetime_.guard([this](const Page& page) { answer(page); }));
  }

  void answer(const Page& page) {
    const auto reason = http::obsolete_reason(http::int_to_status(page.status));
    const bool head = parser_.get().method() == http::verb::head;
    channel_.output() += fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n"
        "{}Connection: close\r\n\r\n{}",
        page.status, std::string_view(reason.data(), reason.size()), page.type, page.body.size(),
        page.status == 401 ? "WWW-Authenticate: Basic realm=\"weir\"\r\n" : "",
        head ? std::string_view() : page.body);
  }

  void on_drained() override { channel_.abort(); }
  void on_end() override { channel_.abort(); }
  void on_shed() override { channel_.abort(); }
  void tick(MonotonicTime now) override {
    if (now - began_ >= kTimeLimit) channel_.abort();
  }

  const Handler& handler_;
  frontends::Channel& channel_;
  MonotonicTime began_;
  std::size_t parsed_ = 0;
  http::request_parser<http::empty_body> parser_;
  Lifetime lifetime_;
};

HttpServer::HttpServer(Environment environment, Handler handler)
    : handler_(std::move(handler)),
      port_(environment, kHttpLimits,
            {[this](frontends::Channel& channel) {
               return std::make_unique<Exchange>(handler_, channel);
             },
             [] {}, /*drops_oldest=*/true}) {}

}  // namespace weir::server
