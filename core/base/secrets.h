#pragma once

// The cryptography of logins, all of it OpenSSL's.
//
// A client stretches its password into a secret, so that no node spends time on it, and the catalog
// keeps only a salted hash of the secret. As in SCRAM (RFC 5802), the client proves the secret by
// masking it with an HMAC of the node's challenge under that hash. The proof fits no other
// challenge, and the hash alone makes none.
//
// A generated password cannot be guessed, so one round is enough for it. The password's own form
// selects that shortcut, and the stored hash and the challenge look like any other. So a listener
// cannot ask for the shortcut with another password, and neither a challenge nor the time of a
// refusal tells users with generated passwords from other users or from decoys.

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/ids.h"
#include "weir/io.h"

struct evp_pkey_st;

namespace weir {

/// The size of secrets, hashes and keys.
inline constexpr std::size_t kSecretBytes = 32;
/// The size of salts and nonces.
inline constexpr std::size_t kNonceBytes = 16;

std::string random_bytes(Random& random, std::size_t size);
std::string sha256(std::string_view text);
std::string hmac(std::string_view key, std::string_view text);
/// Takes the same time wherever the two differ.
bool same_secret(std::string_view a, std::string_view b);

/// 32 characters: "wr_", 130 random bits in base 32, and a checksum, which keeps a chosen password
/// from having this form by accident.
std::string generate_password(Random& random);
bool has_generated_form(std::string_view password);

/// The parameters of PBKDF2-HMAC-SHA256.
struct Stretching {
  /// The rounds for a new hash. Stored hashes rely on this count, and no other, meaning one round
  /// for a password in the generated form.
  static constexpr std::uint32_t kRounds = 600'000;
  /// The rounds of a stored hash that does not record its count.
  static constexpr std::uint32_t kFewestRounds = 200'000;

  std::string salt;
  std::uint32_t rounds = 0;

  /// The rounds that are really run for this password.
  [[nodiscard]] std::uint32_t rounds_for(std::string_view password) const;
  friend auto operator<=>(const Stretching&, const Stretching&) = default;
  void serialize(auto& archive) { archive(salt, rounds); }
};

/// For a new hash. The salt differs for each user of each cluster. It stays when the user is added
/// again, so a change of rights does not end the connections that have proved the same password.
Stretching new_stretching(ClusterId cluster, std::string_view user);
/// The same for a password that someone has chosen. It gets all its rounds, whatever its form.
Stretching chosen_stretching(ClusterId cluster, std::string_view user, std::string_view password);
/// Takes a fifth of a second, or microseconds for a generated password.
std::string stretch_password(std::string_view password, const Stretching& stretching);

struct Verifier {
  std::string salt;
  std::string hash;
  /// Empty in a hash of version 0.1. Read it through `stretching_for`.
  Stretching stretching{};
  /// SCRAM's StoredKey and ServerKey. Empty for a generated password, whose one round is fewer than
  /// SCRAM's clients accept, and in a hash of version 0.1.
  std::string stored_key{};
  std::string server_key{};

  [[nodiscard]] Stretching stretching_for(std::string_view user) const;
  void serialize(auto& archive) { archive(salt, hash, stretching, stored_key, server_key); }
};

Verifier make_verifier(std::string salt, std::string_view secret, Stretching stretching = {});
/// The same with SCRAM's keys. `secret` must have had all the rounds of `stretching`.
Verifier make_scram_verifier(std::string salt, std::string_view secret, Stretching stretching);
bool verifies(const Verifier& verifier, std::string_view secret);
/// Each byte of `bytes`, XOR that of `mask`. The result has the size of the mask.
std::string masked(std::string bytes, std::string_view mask);
/// Turns a secret into its proof for this challenge, and a proof back into its secret.
std::string mask_secret(const Verifier& verifier, std::string_view challenge, std::string secret);

/// An X25519 key pair, with which two parties agree on a secret that no one else can work out.
class KeyPair {
 public:
  /// `secret` has `kSecretBytes`.
  explicit KeyPair(std::string_view secret);

  [[nodiscard]] const std::string& public_key() const { return public_key_; }
  /// The shared secret, or nothing if `public_key` is not valid.
  [[nodiscard]] std::optional<std::string> agree_with(std::string_view public_key) const;

 private:
  std::shared_ptr<evp_pkey_st> key_;
  std::string public_key_;
};

}  // namespace weir
