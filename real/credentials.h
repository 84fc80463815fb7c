#pragma once

#include <memory>
#include <utility>

#include "weir/result.h"
#include "weir/types.h"
#include "weir/users.h"

struct ssl_ctx_st;  // NOLINT(readability-identifier-naming)

namespace weir::real {

/// The authority that a process trusts, and the process's own certificate and key if it has them.
/// Copies share the same OpenSSL context.
class Credentials {
 public:
  /// Fails, naming the file, if a file is unreadable or out of date, or the key does not match the
  /// certificate.
  static Result<Credentials> load(const TlsOptions& files);
  /// Like `load`, and also fails unless the certificate names this node and peers would accept it.
  static Result<Credentials> load_for_node(const TlsOptions& files, NodeId node);
  /// For listeners that other people's clients call. These may speak TLS 1.2, and the certificate
  /// may have any name and issuer. Without an authority, no caller is asked for a certificate.
  static Result<Credentials> load_for_front_ends(const TlsOptions& files);

  /// Makes this and all its copies use `fresh` for later handshakes. Connections keep what they
  /// began with. No other thread may be using a copy.
  void replace(const Credentials& fresh) { *context_ = *fresh.context_; }

  [[nodiscard]] ssl_ctx_st* context() const { return context_->get(); }

 private:
  explicit Credentials(std::shared_ptr<ssl_ctx_st> context)
      : context_(std::make_shared<std::shared_ptr<ssl_ctx_st>>(std::move(context))) {}

  static Result<Credentials> load(const TlsOptions& files, int oldest_version);

  std::shared_ptr<std::shared_ptr<ssl_ctx_st>> context_;
};

}  // namespace weir::real
