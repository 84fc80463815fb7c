#pragma once

#include "core/client/admin.h"
#include "core/client/consumers.h"
#include "core/client/operations.h"
#include "core/client/reader.h"
#include "core/client/states.h"
#include "core/client/subscribers.h"
#include "core/client/timers.h"
#include "core/routing/sender.h"
#include "weir/client.h"

namespace weir::client {

Result<void> validate(const ClientOptions& options);
std::optional<wire::Login> login_of(const ClientOptions& options);

/// The client as a state machine: made, used and destroyed on the loop, with callbacks for results.
/// `weir::Client` is this behind blocking calls.
///
/// A callback runs once, never from inside the call that it was given to. It may begin further
/// operations, but not close or destroy the session. The caller bounds what it has in flight.
class Session {
 public:
  /// `options` have passed `validate`.
  Session(Environment environment, const ClientOptions& options)
      : Session(environment, options, login_of(options)) {}
  Session(Environment environment, const ClientOptions& options, std::optional<wire::Login> login);

  void publish(Message message, Completion<Acknowledgement> done,
               std::optional<wire::Effect> effect = std::nullopt,
               std::optional<routing::Addressee> only = std::nullopt) {
    sender_.publish(std::move(message), std::move(done), effect, std::move(only));
  }
  template <class Part>
  [[nodiscard]] Part& part() {
    return std::get<Part&>(std::tie(reader_, states_, consumers_, subscribers_, admin_, timers_));
  }
  [[nodiscard]] const routing::Cluster& cluster() const { return cluster_; }
  [[nodiscard]] Operations& operations() { return operations_; }
  [[nodiscard]] Reader& reader() { return reader_; }
  [[nodiscard]] States& states() { return states_; }
  [[nodiscard]] Consumers& consumers() { return consumers_; }
  [[nodiscard]] Subscribers& subscribers() { return subscribers_; }
  [[nodiscard]] Admin& admin() { return admin_; }

  /// Ends every operation now. Destroying the session instead drops their callbacks.
  void close();

 private:
  routing::Cluster cluster_;
  routing::Sender sender_;
  Operations operations_;
  Reader reader_;
  States states_;
  Consumers consumers_;
  Subscribers subscribers_;
  Admin admin_;
  Timers timers_;
};

}  // namespace weir::client
