// How a connection learns the versions, and who its client is.

#include <utility>

#include "core/frontends/kafka/connection.h"

namespace weir::kafka {

void Connection::handle(Exchange& exchange, ApiVersions& /*request*/) {
  Version& version = exchange.header.version;
  const bool known = version >= 0 && version <= ApiVersions::kApi.newest;
  if (!known) version = 0;
  answer(exchange, ApiVersions::Response{known ? Status::none : Status::unsupported_version,
                                         supported_apis()});
}

void Connection::handle(Exchange& exchange, SaslHandshake& request) {
  SaslHandshake::Response response;
  if (login_ != Login::none) {
    response.status = Status::illegal_sasl_state;
  } else if (std::ranges::count(response.mechanisms, request.mechanism) == 0) {
    response.status = Status::unsupported_sasl_mechanism;
  } else {
    login_ = exchange.header.version == 0 ? Login::bare_token_due : Login::token_due;
    by_scram_ = request.mechanism == SaslHandshake::kScram;
  }
  exchange.last = response.status != Status::none;
  answer(exchange, response);
}

void Connection::handle(Exchange& exchange, SaslAuthenticate& request) {
  using Response = SaslAuthenticate::Response;
  if (login_ != Login::token_due) {
    exchange.last = true;
    return answer(exchange, Response{{Status::illegal_sasl_state, "a handshake comes first"}});
  }
  take_token(request.token.view(), [this, &exchange](Result<std::string> reply) {
    // A client treats a refusal as final, but tries again after a closed connection.
    if (!reply && reply.error().code != ErrorCode::denied) return close(reply.error().message);
    exchange.last = !reply;
    Response response;
    if (reply) {
      response.token = Bytes(std::move(*reply));
    } else {
      response.verdict = {Status::sasl_authentication_failed, reply.error().message};
    }
    answer(exchange, response);
  });
}

void Connection::take_bare_token(std::string_view token) {
  Exchange& exchange = exchanges_.emplace_back(Exchange{{SaslAuthenticate::kApi.key}});
  take_token(token, [this, &exchange](const Result<std::string>& reply) {
    if (!reply) return close(reply.error().message);
    std::string frame;
    Writer{frame}(std::string_view(*reply));
    conclude(exchange, std::move(frame));
  });
}

void Connection::take_token(std::string_view token, const Completion<std::string>& done) {
  reviewed_ = CatalogVersion();
  namespace_context_ = nullptr;
  if (by_scram_) return done(scram_ ? finish_scram(token) : begin_scram(token));
  login_ = Login::given;
  log_in(token, [done](const Result<void>& admitted) {
    done(admitted.map([] { return std::string(); }));
  });
}

Result<std::string> Connection::begin_scram(std::string_view token) {
  const frontends::Gateway& gateway = server_context_.gateway;
  if (!gateway.has_users()) {
    return fail(ErrorCode::denied,
                "the cluster has no users, and so no password that SCRAM could prove");
  }
  return Scram::begin(token, random_bytes(server_context_.environment.random, kNonceBytes),
                      std::bind_front(&frontends::Gateway::verifier_of, &gateway))
      .map([this](Scram begun) {
        scram_ = std::make_unique<Scram>(std::move(begun));
        return scram_->server_first();
      });
}

Result<std::string> Connection::finish_scram(std::string_view token) {
  login_ = Login::given;
  const std::unique_ptr<Scram> scram = std::move(scram_);
  Result<Scram::Proved> proved = scram->finish(token);
  if (!proved) return fail(proved.error());
  credentials_.login = {scram->user(), std::move(proved->client_key), /*scram=*/true};
  return review().map([&proved] { return std::move(proved->server_final); });
}

void Connection::log_in(std::string_view token, const Completion<void>& done) {
  // The token is the identity to act as, the user and the password, separated by zeros (RFC 4616).
  const std::size_t first = token.find('\0');
  const std::size_t second = first == std::string_view::npos ? first : token.find('\0', first + 1);
  if (second == std::string_view::npos)
    return done(fail(ErrorCode::denied, "the token is not one of SASL/PLAIN"));
  const std::string_view user = token.substr(first + 1, second - first - 1);
  if (first != 0 && token.substr(0, first) != user)
    return done(fail(ErrorCode::denied, "a user cannot act as another"));
  credentials_.login = {std::string(user.substr(0, wire::kMaxNameBytes + 1)), {}};
  const std::string_view password = token.substr(second + 1);
  if (password.empty() || !server_context_.gateway.has_users()) return done(review());
  server_context_.gateway.stretch(credentials_.login->user, std::string(password), serving_.watch(),
                                  [this, done](const std::string& secret) {
                                    credentials_.login->secret = secret;
                                    if (server_context_.gateway.serves()) return done(review());
                                    done(fail(ErrorCode::unavailable, "the node has stopped"));
                                  });
}

Result<void> Connection::review() {
  const CatalogVersion version = server_context_.gateway.version();
  if (reviewed_ == version) return {};
  return server_context_.gateway.rights_of(credentials_)
      .and_then([&](node::Rights rights) -> Result<void> {
        if (namespace_context_ != nullptr &&
            (rights.user != rights_.user || rights.home != rights_.home)) {
          return fail(ErrorCode::denied, "the user or its home has changed");
        }
        rights_ = std::move(rights);
        namespace_context_ = &server_context_.namespace_context(rights_.home);
        reviewed_ = version;
        return {};
      });
}

}  // namespace weir::kafka
