#include "core/base/secrets.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <utility>

#include "core/base/assert.h"

namespace weir {
namespace {

/// Stored verifiers depend on it.
constexpr int kPasswordRounds = 200'000;

unsigned char* octets(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

}  // namespace

std::string stretch_password(std::string_view user, std::string_view password) {
  std::string salt = std::string("weir:").append(user);
  std::string secret(SHA256_DIGEST_LENGTH, '\0');
  const int done = PKCS5_PBKDF2_HMAC(password.data(), static_cast<int>(password.size()),
                                     octets(salt), static_cast<int>(salt.size()), kPasswordRounds,
                                     EVP_sha256(), SHA256_DIGEST_LENGTH, octets(secret));
  WEIR_ASSERT(done == 1);
  return secret;
}

Verifier make_verifier(std::string salt, std::string_view secret) {
  std::string salted = std::string(salt).append(secret);
  Verifier verifier{std::move(salt), std::string(SHA256_DIGEST_LENGTH, '\0')};
  SHA256(octets(salted), salted.size(), octets(verifier.hash));
  return verifier;
}

bool verifies(const Verifier& verifier, std::string_view secret) {
  const std::string offered = make_verifier(verifier.salt, secret).hash;
  return offered.size() == verifier.hash.size() &&
         CRYPTO_memcmp(offered.data(), verifier.hash.data(), offered.size()) == 0;
}

}  // namespace weir
