#pragma once

// How whoever dials a node proves who it is (docs/formats.md).

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "core/wire/protocol.h"

namespace weir::wire {

/// The dialler's part in the handshake of one connection. This base has nothing to prove.
class Handshake : public Interface {
 public:
  explicit Handshake(Hello greeting = wire::hello()) : hello_(std::move(greeting)) {}

  [[nodiscard]] const Hello& hello() const { return hello_; }
  /// `certified` is the name in the node's certificate. `done` may be called at once, and may
  /// destroy the handshake. It is not called once the handshake has been destroyed.
  virtual void answer(const Challenge& challenge, const std::optional<std::string>& certified,
                      Completion<Proof> done);
  /// Whether the node that answered may be spoken to. That can change while the connection lasts.
  [[nodiscard]] virtual Result<void> check_listener() const { return {}; }
  virtual void on_goodbye(const Error& /*why*/) {}

 private:
  Hello hello_;
};

/// Begins the handshake of each new connection to this address.
using Login = std::function<std::unique_ptr<Handshake>(Environment, const std::string& address)>;

/// With an empty password the user relies on a certificate. The copies of one login share their
/// stretched password, so they must be used on one loop.
Login login_as(std::string user, std::string password);

/// What the proof of a password is bound to, so that it is good for one challenge only.
std::string password_transcript(const std::string& hello_nonce, const std::string& challenge_nonce);

}  // namespace weir::wire
