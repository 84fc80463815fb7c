#include "core/client/session.h"

#include <fmt/core.h>

#include "core/routing/topics.h"

namespace weir::client {

std::optional<wire::Login> login_of(const ClientOptions& options) {
  if (options.user.empty()) return std::nullopt;
  return wire::login_as(options.user, options.password);
}

Result<void> validate(const ClientOptions& options) {
  const auto invalid = [](std::string why) {
    return fail(ErrorCode::invalid_argument, std::move(why));
  };
  if (options.servers.empty()) return invalid("no server is given");
  if (options.timeout <= Duration() || options.timeout > kLongestWait) {
    return invalid("the timeout must be above zero and at most a year");
  }
  if (options.max_batches_in_flight < 1 ||
      options.max_batches_in_flight > wire::kMaxProducerWindow) {
    return invalid(
        fmt::format("max_batches_in_flight must be from 1 to {}", wire::kMaxProducerWindow));
  }
  if (options.user.empty() && !options.password.empty()) {
    return invalid("a password is given, but no user");
  }
  if (options.user.size() > wire::kMaxNameBytes) return routing::check_name("user", options.user);
  if (options.namespace_name.empty()) return {};
  return routing::check_name("namespace", options.namespace_name);
}

Session::Session(Environment environment, const ClientOptions& options,
                 std::optional<wire::Login> login)
    : cluster_(environment, options.servers, options.namespace_name, std::move(login),
               [this] {
                 sender_.on_map();
                 states_.on_map();
                 consumers_.on_map();
                 admin_.on_map();
                 timers_.on_map();
               }),
      sender_(environment, cluster_,
              {options.timeout, options.max_batch_bytes, options.max_batches_in_flight}),
      operations_(environment, cluster_),
      reader_(environment.clock, operations_, options.timeout),
      states_(environment, cluster_, operations_, options.timeout, options.max_batches_in_flight),
      consumers_(environment, cluster_, operations_, options.timeout),
      subscribers_(environment, cluster_, operations_, options.timeout),
      admin_(environment, cluster_, operations_, options.timeout),
      timers_(environment, cluster_, operations_, admin_, options) {}

void Session::close() {
  const Error closed{ErrorCode::closed, "the client was closed"};
  sender_.abandon(closed);
  states_.abandon(closed);
  consumers_.abandon(closed);
  subscribers_.abandon(closed);
  timers_.abandon(closed);
  admin_.abandon(closed);
  operations_.abandon(closed);
}

}  // namespace weir::client
