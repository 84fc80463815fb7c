#include "core/base/secrets.h"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <utility>

#include "core/base/assert.h"

namespace weir {
namespace {

static_assert(kSecretBytes == SHA256_DIGEST_LENGTH);

unsigned char* octets(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

const unsigned char* octets_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

constexpr std::string_view kGeneratedPrefix = "wr_";
constexpr std::size_t kGeneratedDigits = 26;
constexpr std::size_t kGeneratedCheckDigits = 3;

/// One digit of base 32 from the low five bits of each byte.
std::string password_digits(std::string bytes) {
  constexpr std::string_view kDigits = "abcdefghijklmnopqrstuvwxyz234567";
  for (char& byte : bytes) byte = kDigits[static_cast<unsigned char>(byte) % kDigits.size()];
  return bytes;
}

std::string generated_form_of(std::string_view digits) {
  const std::string body = std::string(kGeneratedPrefix).append(digits);
  return body + password_digits(sha256(body).substr(0, kGeneratedCheckDigits));
}

}  // namespace

std::string random_bytes(Random& random, std::size_t size) {
  std::string bytes;
  while (bytes.size() < size) {
    bytes.resize(bytes.size() + sizeof(std::uint64_t));
    store(&bytes[bytes.size() - sizeof(std::uint64_t)], random.next());
  }
  bytes.resize(size);
  return bytes;
}

std::string sha256(std::string_view text) {
  std::string digest(kSecretBytes, '\0');
  const unsigned char* made = SHA256(octets_of(text), text.size(), octets(digest));
  WEIR_ASSERT(made != nullptr);
  return digest;
}

std::string hmac(std::string_view key, std::string_view text) {
  std::string code(kSecretBytes, '\0');
  const unsigned char* made = HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
                                   octets_of(text), text.size(), octets(code), nullptr);
  WEIR_ASSERT(made != nullptr);
  return code;
}

bool same_secret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string generate_password(Random& random) {
  return generated_form_of(password_digits(random_bytes(random, kGeneratedDigits)));
}

bool has_generated_form(std::string_view password) {
  return password.starts_with(kGeneratedPrefix) &&
         same_secret(password,
                     generated_form_of(password.substr(kGeneratedPrefix.size(), kGeneratedDigits)));
}

std::uint32_t Stretching::rounds_for(std::string_view password) const {
  return rounds == kRounds && has_generated_form(password) ? 1 : rounds;
}

Stretching new_stretching(ClusterId cluster, std::string_view user) {
  return {fmt::format("weir:{:016x}:{}", cluster.value, user), Stretching::kRounds};
}

Stretching chosen_stretching(ClusterId cluster, std::string_view user, std::string_view password) {
  Stretching stretching = new_stretching(cluster, user);
  if (has_generated_form(password)) ++stretching.rounds;
  WEIR_ASSERT(stretching.rounds_for(password) >= Stretching::kRounds);
  return stretching;
}

std::string stretch_password(std::string_view password, const Stretching& stretching) {
  std::string secret(kSecretBytes, '\0');
  const int done = PKCS5_PBKDF2_HMAC(
      password.data(), static_cast<int>(password.size()), octets_of(stretching.salt),
      static_cast<int>(stretching.salt.size()), static_cast<int>(stretching.rounds_for(password)),
      EVP_sha256(), SHA256_DIGEST_LENGTH, octets(secret));
  WEIR_ASSERT(done == 1);
  return secret;
}

Stretching Verifier::stretching_for(std::string_view user) const {
  if (stretching.rounds != 0) return stretching;
  return {fmt::format("weir:{}", user), Stretching::kFewestRounds};
}

Verifier make_verifier(std::string salt, std::string_view secret, Stretching stretching) {
  std::string hashed = sha256(std::string(salt).append(secret));
  return {std::move(salt), std::move(hashed), std::move(stretching)};
}

Verifier make_scram_verifier(std::string salt, std::string_view secret, Stretching stretching) {
  Verifier verifier = make_verifier(std::move(salt), secret, std::move(stretching));
  verifier.stored_key = sha256(hmac(secret, "Client Key"));
  verifier.server_key = hmac(secret, "Server Key");
  return verifier;
}

bool verifies(const Verifier& verifier, std::string_view secret) {
  return same_secret(make_verifier(verifier.salt, secret).hash, verifier.hash);
}

std::string masked(std::string bytes, std::string_view mask) {
  bytes.resize(mask.size());
  for (std::size_t i = 0; i < mask.size(); ++i) bytes[i] = static_cast<char>(bytes[i] ^ mask[i]);
  return bytes;
}

std::string mask_secret(const Verifier& verifier, std::string_view challenge, std::string secret) {
  return masked(std::move(secret), hmac(verifier.hash, challenge));
}

KeyPair::KeyPair(std::string_view secret)
    : key_(EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nullptr, octets_of(secret), secret.size()),
           EVP_PKEY_free),
      public_key_(kSecretBytes, '\0') {
  WEIR_ASSERT(key_ != nullptr);
  std::size_t size = public_key_.size();
  const int done = EVP_PKEY_get_raw_public_key(key_.get(), octets(public_key_), &size);
  WEIR_ASSERT(done == 1 && size == kSecretBytes);
}

std::optional<std::string> KeyPair::agree_with(std::string_view public_key) const {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> other(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr, octets_of(public_key),
                                  public_key.size()),
      EVP_PKEY_free);
  const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> context(
      EVP_PKEY_CTX_new(key_.get(), nullptr), EVP_PKEY_CTX_free);
  std::string shared(kSecretBytes, '\0');
  std::size_t size = shared.size();
  if (other && context && EVP_PKEY_derive_init(context.get()) == 1 &&
      EVP_PKEY_derive_set_peer(context.get(), other.get()) == 1 &&
      EVP_PKEY_derive(context.get(), octets(shared), &size) == 1) {
    return shared;
  }
  // Otherwise TLS, on the same thread, would take the queued error for its own.
  ERR_clear_error();
  return std::nullopt;
}

}  // namespace weir
