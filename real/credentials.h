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

  [[nodiscard]] ssl_ctx_st* context() const { return context_.get(); }

 private:
  explicit Credentials(std::shared_ptr<ssl_ctx_st> context) : context_(std::move(context)) {}

  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace weir::real
