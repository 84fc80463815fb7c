#pragma once

#include <string>

#include "tests/process/child.h"
#include "weir/users.h"

namespace weir::test {

/// An authority with certificates for node-1 to node-3, root and app, made by the very commands in
/// docs/security.md.
class Authority {
 public:
  Authority();

  /// Runs shell commands beside the files. Throws if they fail.
  void shell(const std::string& commands) const;
  [[nodiscard]] std::string path(const std::string& file) const { return files_ / file; }
  [[nodiscard]] TlsOptions files(const std::string& name) const {
    return {path("ca.pem"), path(name + ".pem"), path(name + ".key")};
  }

 private:
  Scratch files_;
};

inline Words tls_flags(const TlsOptions& files) {
  if (files.certificate.empty()) return {"--tls-ca", files.ca};
  return {"--tls-ca", files.ca, "--tls-cert", files.certificate, "--tls-key", files.key};
}

}  // namespace weir::test
