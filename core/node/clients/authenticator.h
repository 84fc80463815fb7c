#pragma once

#include <optional>
#include <string>

#include "core/node/clients/rights.h"
#include "core/node/cluster/gate.h"

namespace weir::node {

/// The listener's part in the handshake of one connection: it challenges a caller that claims a
/// password or a key, and turns the proof into `Credentials`.
class Authenticator {
 public:
  /// `certified` is the name in the caller's certificate.
  Authenticator(wire::Hello hello, std::optional<std::string> certified);

  [[nodiscard]] const wire::Hello& hello() const { return hello_; }
  [[nodiscard]] bool claims_password() const {
    return hello_.user && !hello_.node && !hello_.nonce.empty();
  }
  /// Whether a challenge has not been answered yet.
  [[nodiscard]] bool awaits_proof() const { return awaits_proof_; }
  /// Whether the last challenge was for this hash of the password.
  [[nodiscard]] bool challenged_for(const Verifier& verifier) const {
    return verifier.salt == verifier_.salt;
  }

  /// For a caller that claims a password.
  wire::Challenge challenge_user(Verifier verifier, Random& random);
  /// For a caller that claims a key.
  Result<wire::Challenge> challenge_node(Gate& gate, Random& random);
  /// A wrong password is no failure here: each request is judged by what was proved.
  Result<void> take(const wire::Proof& proof, const Gate& gate);

  [[nodiscard]] const Credentials& credentials() const { return credentials_; }

 private:
  wire::Hello hello_;
  Credentials credentials_;
  bool awaits_proof_ = false;
  Verifier verifier_;
  std::string nonce_;
  Gate::Exchange exchange_;
};

}  // namespace weir::node
