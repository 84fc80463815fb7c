#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "real/credentials.h"
#include "real/openssl.h"
#include "weir/result.h"

namespace weir::real {

enum class TlsRole : std::uint8_t { dialler, listener };

/// One end of a TLS connection, without I/O: bytes go in, and bytes to send come out.
/// After an error only `take_output` may be called, for the alert that tells the peer why.
class TlsSession {
 public:
  /// `peer` is what messages call the other end.
  TlsSession(const Credentials& credentials, TlsRole role, std::string peer);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession() = default;

  /// True once the handshake is done. `input` is left with the bytes that came after it.
  Result<bool> shake_hands(std::string_view& input);
  /// Appends to `plain`, also what came before an error.
  Result<void> decrypt(std::string_view input, std::string& plain);
  Result<void> encrypt(std::string_view plain);
  /// Tells the peer that the connection is being closed on purpose.
  void finish();

  std::string take_output() { return std::exchange(output_, {}); }
  [[nodiscard]] const std::optional<std::string>& identity() const { return identity_; }
  [[nodiscard]] bool peer_speaks_plain_text() const;
  [[nodiscard]] const std::string& peer() const { return peer_; }

 private:
  static const BIO_METHOD* transport();
  static int verify(int sound, X509_STORE_CTX* check);
  /// Success if the call that returned `status` only wants more input.
  Result<void> explain(int status);

  TlsRole role_;
  std::string peer_;
  /// The peer's first two bytes.
  std::string opening_;
  std::string_view input_;
  std::string output_;
  std::optional<std::string> identity_;
  /// What is wrong with the peer's certificate.
  std::string objection_;
  Owned<SSL, SSL_free> ssl_;
};

}  // namespace weir::real
