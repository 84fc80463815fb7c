#include "core/node/clients/authenticator.h"

#include <utility>

#include "core/base/assert.h"

namespace weir::node {

Authenticator::Authenticator(wire::Hello hello, std::optional<std::string> certified)
    : hello_(std::move(hello)), credentials_{.certified = std::move(certified)} {
  if (hello_.user && !hello_.peer) credentials_.login = {hello_.user->name, {}};
}

wire::Challenge Authenticator::challenge_user(Verifier verifier, Random& random) {
  WEIR_ASSERT(claims_password() && !awaits_proof_);
  awaits_proof_ = true;
  verifier_ = std::move(verifier);
  nonce_ = random_bytes(random, kNonceBytes);
  return {nonce_, verifier_.salt, verifier_.stretching_for(hello_.user->name)};
}

Result<wire::Challenge> Authenticator::challenge_node(Gate& gate, Random& random) {
  WEIR_ASSERT(hello_.node && !awaits_proof_);
  awaits_proof_ = true;
  wire::Challenge challenge{random_bytes(random, kNonceBytes)};
  return gate.challenge(hello_, challenge).map([&](Gate::Exchange exchange) {
    exchange_ = std::move(exchange);
    return challenge;
  });
}

Result<void> Authenticator::take(const wire::Proof& proof, const Gate& gate) {
  if (!std::exchange(awaits_proof_, false)) {
    return fail(ErrorCode::protocol, "a proof answers no challenge");
  }
  if (claims_password()) {
    credentials_.login->secret =
        mask_secret(verifier_, wire::password_transcript(hello_.nonce, nonce_), proof.of_secret);
    return {};
  }
  return gate.verify(exchange_, Gate::Role::dialler, proof, credentials_.certified)
      .map([this](ProvenNode node) { credentials_.node = std::move(node); });
}

}  // namespace weir::node
