// How a connection learns the versions, and who its client is.

#include <utility>

#include "core/frontends/kafka/connection.h"

namespace weir::kafka {

void Connection::handle(Exchange& exchange, ApiVersions& /*request*/) {
  Version& version = exchange.header.version;
  const bool known = version >= ApiVersions::kApi.oldest && version <= ApiVersions::kApi.newest;
  if (!known) version = 0;
  answer(exchange, ApiVersions::Response{known ? Status::none : Status::unsupported_version,
                                         supported_apis()});
}

void Connection::handle(Exchange& exchange, SaslHandshake& request) {
  SaslHandshake::Response response;
  if (login_ != Login::none) {
    response.status = Status::illegal_sasl_state;
  } else if (request.mechanism != "PLAIN") {
    response.status = Status::unsupported_sasl_mechanism;
  } else {
    login_ = exchange.header.version == 0 ? Login::bare_token_due : Login::token_due;
  }
  exchange.last = response.status != Status::none;
  answer(exchange, response);
}

void Connection::handle(Exchange& exchange, SaslAuthenticate& request) {
  if (login_ != Login::token_due) {
    exchange.last = true;
    return answer(exchange, SaslAuthenticate::Response{Status::illegal_sasl_state,
                                                       "a handshake comes first"});
  }
  log_in(request.token.view(), [this, &exchange](const Result<void>& admitted) {
    if (admitted) return answer(exchange, SaslAuthenticate::Response{});
    // A client treats a refusal as final, but tries again after a closed connection.
    if (admitted.error().code != ErrorCode::denied) return close(admitted.error().message);
    exchange.last = true;
    answer(exchange, SaslAuthenticate::Response{Status::sasl_authentication_failed,
                                                admitted.error().message});
  });
}

void Connection::log_in(std::string_view token, const Completion<void>& done) {
  login_ = Login::given;
  reviewed_ = CatalogVersion();
  namespace_context_ = nullptr;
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
