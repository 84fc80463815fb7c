#pragma once

// Passwords. A client stretches one into a secret, so that no node sees it or spends time on it,
// and the catalog keeps only a salted hash of the secret.

#include <string>
#include <string_view>

namespace weir {

/// PBKDF2-HMAC-SHA256 with the user's name as salt. It takes tens of milliseconds.
std::string stretch_password(std::string_view user, std::string_view password);

struct Verifier {
  std::string salt;
  std::string hash;
  void serialize(auto& archive) { archive(salt, hash); }
};

Verifier make_verifier(std::string salt, std::string_view secret);
/// Takes the same time wherever the hashes differ.
bool verifies(const Verifier& verifier, std::string_view secret);

}  // namespace weir
