#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>

#include "real/credentials.h"
#include "weir/io.h"

namespace weir::real {

struct TlsPolicy {
  Duration handshake_timeout = std::chrono::seconds(10);
  /// The limit for each listener, and for all dialling together. One handshake more ends the
  /// oldest, so that callers who stay silent cannot lock the others out.
  std::size_t max_handshakes = 1024;
  /// What a listener sends, unencrypted, before it hangs up on a caller that does not speak TLS.
  Bytes answer_to_plain_text{};
  /// Hears why a listener's handshake was refused, by either side.
  std::function<void(const Error&)> refused{};
};

/// TLS over `plain.network`. A socket is handed over once its handshake is done, and its
/// `peer_identity` is the common name of the peer's verified certificate. A dialler accepts only a
/// node's certificate; a listener also accepts a caller without one.
///
/// A refusal is `denied`. A dialler whose own certificate is refused learns so from `on_closed`,
/// because its side of the handshake ends first.
std::unique_ptr<Network> make_tls_network(Environment plain, Credentials credentials,
                                          TlsPolicy policy = {});

}  // namespace weir::real
