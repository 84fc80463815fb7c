#include "server/monitoring/http_server.h"

#include <boost/beast/core/detail/base64.hpp>
#include <fmt/core.h>

#include <limits>
#include <utility>

#include "core/base/callbacks.h"

namespace weir::server {

namespace {

/// A page of metrics may be large, and is never shed.
constexpr node::Limits kHttpLimits{
    .max_connections = HttpServer::kMaxConnections,
    .spare_connections = 0,
    .max_total_buffered_bytes = std::numeric_limits<std::size_t>::max()};

/// Nothing unless the value of an Authorization header is Basic's "USER:PASSWORD" in Base64.
std::optional<HttpServer::Login> basic_login(std::string_view header) {
  namespace base64 = boost::beast::detail::base64;
  const std::string_view scheme = "basic ";
  if (http::lower_case(header.substr(0, scheme.size())) != scheme) return std::nullopt;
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
      : handler_(handler), channel_(channel), began_(channel.last_heard()) {}

 private:
  std::size_t on_input(std::string_view input) override {
    std::string_view rest = input;
    const auto request = parser_.read(rest);
    if (!request) return input.size() - rest.size();
    // With input left over, the paused channel stops reading. So a caller that has shut its sending
    // side still gets the answer.
    channel_.pause(true);
    if (*request) {
      serve(**request);
    } else {
      answer({request->error().status, request->error().why + '\n'});
    }
    return 0;
  }

  void serve(const http::Request& request) {
    head_ = request.method == "HEAD";
    if (request.method != "GET" && !head_) return answer({405, "only GET and HEAD are served\n"});
    Request asked{request.target.substr(0, request.target.find('?')), {}, lifetime_.watch()};
    if (const std::optional<std::string_view> header = request.field("authorization")) {
      asked.login = basic_login(*header);
      if (!asked.login) return answer({401, "a login is Basic, with a user and a password\n"});
    }
    handler_(asked, lifetime_.guard([this](const Page& page) { answer(page); }));
  }

  void answer(const Page& page) {
    channel_.output() += fmt::format(
        "{}Content-Type: {}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n"
        "{}Connection: close\r\n\r\n{}",
        http::status_line(page.status), page.type, page.body.size(),
        page.status == 401 ? "WWW-Authenticate: Basic realm=\"weir\"\r\n" : "",
        head_ ? std::string_view() : page.body);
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
  http::RequestParser parser_;
  bool head_ = false;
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
