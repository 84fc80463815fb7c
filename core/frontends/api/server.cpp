#include "core/frontends/api/server.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/frontends/api/pages.h"
#include "core/frontends/api/routes.h"
#include "core/node/clients/access.h"
#include "core/routing/topics.h"

namespace weir::api {
namespace {

/// Room for a cursor over thousands of partitions, and for other programs' cookies.
constexpr std::size_t kMaxHeadBytes = std::size_t{32} << 10U;
/// Roughly what a call holds beside its input.
constexpr std::size_t kBytesOfACall = 4096;
/// Each has connections to the nodes.
constexpr std::size_t kMaxDelegates = 1024;
constexpr Duration kTidyInterval = std::chrono::minutes(1);

/// A message of the largest size fits in Base64.
std::size_t max_body_bytes(const node::Limits& limits) {
  return 2 * std::max(limits.max_message_bytes, wire::kMaxBatchBytes);
}

class Server final : public frontends::FrontEnd, private http::Site {
 public:
  Server(Environment environment, node::Node& node, const Config& config, trace::Tracer tracer)
      : context_{environment, config, tracer, {environment, node, config.admit_anonymous}},
        tidy_(environment.clock),
        service_(environment, {config.limits, kMaxHeadBytes, max_body_bytes(config.limits)},
                 *this) {}

  Result<std::string> listen() override { return service_.listen(config().listen); }
  void stop(Callback stopped) override { service_.stop(std::move(stopped)); }

  [[nodiscard]] std::vector<frontends::Reading> readings() const override {
    std::vector<frontends::Reading> all{
        {"weir_http_connections", "Connections of HTTP's clients.", service_.connections()},
        {"weir_http_pending_bytes", "HTTP requests that wait for the cluster.", *pending_bytes_}};
    for (const auto& [kind, count] : *counts_) {
      all.push_back(
          {"weir_http_responses_total",
           "HTTP responses, by the operation's id in the OpenAPI description.",
           count,
           {{"operation", std::string(kind.first)}, {"status", std::to_string(kind.second)}}});
    }
    return all;
  }

 private:
  struct Seat {
    Seat(Delegate::Context& context, const std::string& user, const std::string& namespace_name)
        : delegate(context, user, namespace_name) {}
    [[nodiscard]] bool busy() const { return calls.use_count() > 1; }

    Delegate delegate;
    /// Each call has a copy.
    std::shared_ptr<char> calls = std::make_shared<char>();
    MonotonicTime used;
  };

  [[nodiscard]] const Config& config() const { return context_.config; }

  [[nodiscard]] std::string common_fields(const http::Request& request) const {
    std::string fields = "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n";
    if (!http::is_from_listed_site(request, config().sites)) return fields;
    return fields +
           "Access-Control-Allow-Origin: *\r\nAccess-Control-Expose-Headers: Retry-After\r\n";
  }

  std::optional<http::Refusal> screen(const http::Request& request) override {
    if (http::lower_case(request.field("content-encoding").value_or("identity")) != "identity")
      return http::Refusal{415, "a body may not have a Content-Encoding"};
    return http::judge_origin(request, config().sites);
  }

  http::Response explain(const http::Refusal& refusal, const http::Request* request) override {
    ++(*counts_)[{"", refusal.status}];
    http::Response response = response_to(refusal);
    if (request != nullptr) response.fields += common_fields(*request);
    return response;
  }

  void serve(http::Request request, const http::Exchange& exchange) override {
    Responder responder{exchange, common_fields(request), counts_, &context_.gateway};
    if (request.method == "OPTIONS") {
      return responder.send({.fields = "Access-Control-Allow-Methods: GET, POST, PATCH, DELETE\r\n"
                                       "Access-Control-Allow-Headers: Authorization, *\r\n"
                                       "Access-Control-Max-Age: 600\r\n"});
    }
    const std::string_view path = request.path();
    if ((request.method == "GET" || request.method == "HEAD") && !path.starts_with("/v1/")) {
      if (std::optional<http::Response> page = page_at(path))
        return responder.send(std::move(*page));
      if (config().monitor && (path == "/health" || path == "/health/ready"))
        return config().monitor(request, exchange);
    }
    if (!context_.gateway.serves())
      return responder.send(response_to({503, "this node is starting, or has stopped"}));
    const auto login = http::login_of(request);
    if (!login) return refuse_login(request, responder, login.error().why);

    node::Credentials credentials;
    // A browser shows a certificate by itself, so it must not count for any site's pages.
    if (!std::ranges::count(config().sites.origins, "*") ||
        !http::judge_origin(request, {.checks_host = false})) {
      credentials.certified = exchange.certified();
    }
    if (*login && context_.gateway.has_users())
      credentials.login = {(*login)->user.substr(0, wire::kMaxNameBytes + 1), {}};
    if (!credentials.login || (*login)->password.empty())
      return admit(std::move(request), std::move(responder), credentials);
    // The exchange holds the request, so that one whose client has gone takes no memory.
    const auto waiting = std::make_shared<http::Request>(std::move(request));
    const auto proceed = [this, weak = std::weak_ptr(waiting), responder,
                          credentials](const std::string& secret) mutable {
      credentials.login->secret = secret;
      if (const auto held = weak.lock()) admit(std::move(*held), responder, credentials);
    };
    exchange.hold(waiting, waiting->body.size());
    context_.gateway.stretch(credentials.login->user, (*login)->password, exchange.wanted(),
                             proceed);
  }

  static void refuse_login(const http::Request& request, const Responder& responder,
                           std::string why) {
    http::Response response = response_to({401, std::move(why)});
    // A browser would meet the real scheme with a dialogue of its own, and then send that password
    // with whatever any page asks for.
    response.fields += fmt::format("WWW-Authenticate: {} realm=\"weir\", charset=\"UTF-8\"\r\n",
                                   http::is_from_browser(request) ? "Form" : "Basic");
    responder.send(std::move(response));
  }

  void admit(http::Request request, Responder responder, const node::Credentials& credentials) {
    const Result<const User*> user = context_.gateway.admit(credentials);
    if (!user && user.error().code != ErrorCode::denied) return responder.fail(user.error());
    if (request.method == "GET" && request.path() == "/v1/session" && (user || !credentials.login))
      return responder.reply(tools::text_of(session_json(user)));
    if (!user) return refuse_login(request, responder, user.error().message);
    if (config().monitor && request.method == "GET" && request.path() == "/metrics")
      return config().monitor(request, responder.exchange);

    std::string allowed;
    const auto route = find_route(request, allowed);
    if (!route) {
      responder.head += allowed.empty() ? "" : "Allow: " + allowed + "\r\n";
      return responder.send(response_to(route.error()));
    }
    responder.operation = (*route)->name;
    try {
      begin(**route, std::move(request), responder, *user, credentials);
    } catch (const Stop& stop) {
      responder.fail(Problem(stop.why, Fate::refused));
    }
  }

  [[nodiscard]] Json session_json(const Result<const User*>& user) const {
    const User* known = user.value_or(nullptr);
    Json namespaces = Json::array();
    std::set<std::string> all{known != nullptr ? known->home : User().home};
    using enum wire::DestinationKind;
    for (const wire::DestinationKind kind : {stream, queue, state, session_store})
      all.merge(context_.gateway.namespaces_with(kind));
    for (const std::string& name : all) {
      if (user && (known == nullptr || node::sees_names(*known, name))) namespaces.push_back(name);
    }
    return {{"node", context_.gateway.self().value},
            {"admitted", user.has_value()},
            {"has_users", context_.gateway.has_users()},
            {"user", known != nullptr ? Json(known->name) : Json()},
            {"home", known != nullptr ? known->home : User().home},
            {"namespaces", std::move(namespaces)}};
  }

  void begin(const Route& route, http::Request request, const Responder& responder,
             const User* user, const node::Credentials& credentials) {
    const auto claim =
        std::make_shared<MemoryClaim>(pending_bytes_, config().limits.max_total_buffered_bytes / 2);
    // A JSON value may take just two bytes of text.
    const std::size_t growth = route.body == Route::Body::raw ? 1 : sizeof(detail::JsonValue) / 2;
    claim->add(request.body.size() * growth + request.target.size() + kBytesOfACall);
    const bool may_be_forged = http::is_from_unknown_page(request);
    auto input = std::make_shared<Input>(read_input(route, std::move(request)));
    // These are the only GETs that take messages from others.
    if (may_be_forged && (input->fields().find("consumer") || input->fields().find("share")))
      throw Stop({ErrorCode::denied, "a browser must give the header X-Requested-With for this"});
    const std::string namespace_name =
        input->fields().text("namespace").value_or(user != nullptr ? user->home : User().home);
    must(routing::check_name("namespace", namespace_name));
    if (user != nullptr && !node::sees_names(*user, namespace_name)) {
      throw Stop({ErrorCode::denied, fmt::format("the user '{}' has no right in the namespace '{}'",
                                                 user->name, namespace_name)});
    }
    Seat& seat = seat_for(user != nullptr ? user->name : "", namespace_name);
    claim->seat = seat.calls;
    const auto call =
        std::make_shared<Call>(responder, std::move(input), seat.delegate, claim, credentials);
    seat.delegate.catch_up([call, operation = route.operation] {
      try {
        if (call->wanted()) operation(call);
      } catch (const Stop& stop) {
        call->fail(Problem(stop.why, Fate::refused));
      }
    });
  }

  Seat& seat_for(const std::string& user, const std::string& namespace_name) {
    const std::pair key(user, namespace_name);
    if (seats_.size() >= kMaxDelegates && !seats_.contains(key)) {
      const auto oldest = std::ranges::min_element(seats_, {}, [](const auto& each) {
        return std::pair(each.second.busy(), each.second.used);
      });
      if (oldest->second.busy()) {
        throw Stop(
            {ErrorCode::overloaded,
             fmt::format("the node has requests of {} users open, its limit", kMaxDelegates)});
      }
      seats_.erase(oldest);
    }
    Seat& seat = seats_.try_emplace(key, context_, user, namespace_name).first->second;
    seat.used = context_.environment.clock.now();
    if (!tidy_.armed()) tidy_.set(kTidyInterval, [this] { tidy(); });
    return seat;
  }

  void tidy() {
    const MonotonicTime now = context_.environment.clock.now();
    for (auto& [key, seat] : seats_) {
      if (seat.busy()) seat.used = now;
      seat.delegate.tidy();
    }
    std::erase_if(seats_,
                  [now](const auto& each) { return now - each.second.used > 2 * kTidyInterval; });
    if (!seats_.empty()) tidy_.set(kTidyInterval, [this] { tidy(); });
  }

  Delegate::Context context_;
  // Calls share these two, and may outlast the server in a task that has been posted.
  std::shared_ptr<ResponseCounts> counts_ = std::make_shared<ResponseCounts>();
  std::shared_ptr<std::size_t> pending_bytes_ = std::make_shared<std::size_t>();
  /// By user and namespace.
  std::map<std::pair<std::string, std::string>, Seat> seats_;
  Timer tidy_;
  /// Declared last and so destroyed first, since its connections use the other members.
  http::Service service_;
};

}  // namespace

std::unique_ptr<frontends::FrontEnd> make_server(Environment environment, node::Node& node,
                                                 const Config& config, trace::Tracer tracer) {
  return std::make_unique<Server>(environment, node, config, tracer);
}

}  // namespace weir::api
