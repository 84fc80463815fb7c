#include "core/frontends/kafka/scram.h"

#include <fmt/core.h>

#include <optional>

#include "core/base/base64.h"
#include "core/wire/protocol.h"

namespace weir::kafka {
namespace {

tl::unexpected<Error> not_scram() {
  return fail(ErrorCode::denied, "the token is not one of SCRAM");
}

/// Takes all up to the next comma, which must begin with `prefix`, and gives what follows that.
std::optional<std::string_view> take(std::string_view& rest, std::string_view prefix) {
  const std::string_view field = rest.substr(0, rest.find(','));
  rest.remove_prefix(std::min(field.size() + 1, rest.size()));
  return field.starts_with(prefix) ? std::optional(field.substr(prefix.size())) : std::nullopt;
}

std::optional<std::string> name_in(std::string_view escaped) {
  std::string name;
  while (!escaped.empty()) {
    const bool plain = escaped.front() != '=';
    if (!plain && !escaped.starts_with("=2C") && !escaped.starts_with("=3D")) return std::nullopt;
    name.push_back(plain ? escaped.front() : escaped[1] == '2' ? ',' : '=');
    escaped.remove_prefix(plain ? 1 : 3);
  }
  return name.substr(0, wire::kMaxNameBytes + 1);
}

}  // namespace

Result<Scram> Scram::begin(std::string_view client_first, std::string_view nonce,
                           const std::function<Verifier(const std::string& user)>& verifier_of) {
  std::string_view rest = client_first;
  const std::string_view binding = take(rest, "").value();
  const std::string_view acts_as = take(rest, "").value();
  Scram scram;
  scram.binding_ = to_base64(client_first.substr(0, client_first.size() - rest.size()));
  scram.client_first_ = rest;
  const std::optional<std::string_view> escaped = take(rest, "n=");
  const std::optional<std::string_view> theirs = take(rest, "r=");
  const std::optional<std::string> user = escaped ? name_in(*escaped) : std::nullopt;
  if ((binding != "n" && binding != "y") || !user || theirs.value_or("").empty())
    return not_scram();
  if (!acts_as.empty() && acts_as != fmt::format("a={}", *escaped))
    return fail(ErrorCode::denied, "a user cannot act as another");
  scram.user_ = *user;
  scram.verifier_ = verifier_of(*user);
  scram.nonce_ = std::string(*theirs) + to_base64(nonce);
  const Stretching stretching = scram.verifier_.stretching_for(*user);
  scram.server_first_ =
      fmt::format("r={},s={},i={}", scram.nonce_, to_base64(stretching.salt), stretching.rounds);
  return scram;
}

Result<Scram::Proved> Scram::finish(std::string_view client_final) const {
  const std::size_t proof_at = client_final.rfind(",p=");
  if (proof_at == std::string_view::npos) return not_scram();
  const std::string_view unproved = client_final.substr(0, proof_at);
  const std::optional<std::string> proof = from_base64(client_final.substr(proof_at + 3));
  std::string_view rest = unproved;
  const std::optional<std::string_view> binding = take(rest, "c=");
  // Before 2.6.1, librdkafka puts its own nonce in front once more.
  const bool fresh = take(rest, "r=").value_or("").ends_with(nonce_);
  if (binding != binding_ || !fresh || !proof || proof->size() != kSecretBytes) return not_scram();
  const std::string transcript = fmt::format("{},{},{}", client_first_, server_first_, unproved);
  return Proved{masked(*proof, hmac(verifier_.stored_key, transcript)),
                "v=" + to_base64(hmac(verifier_.server_key, transcript))};
}

}  // namespace weir::kafka
