#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/base/secrets.h"
#include "weir/result.h"

namespace weir::kafka {

/// A server's side of one login by SCRAM-SHA-256 (RFC 5802 and RFC 7677), without channel binding.
class Scram {
 public:
  /// Every error is `denied`.
  static Result<Scram> begin(std::string_view client_first, std::string_view nonce,
                             const std::function<Verifier(const std::string& user)>& verifier_of);

  [[nodiscard]] const std::string& user() const { return user_; }
  [[nodiscard]] const std::string& server_first() const { return server_first_; }

  struct Proved {
    /// Right or wrong: the caller must check it against the user's StoredKey.
    std::string client_key;
    /// Only for a client whose key is right.
    std::string server_final;
  };
  [[nodiscard]] Result<Proved> finish(std::string_view client_final) const;

 private:
  std::string user_;
  Verifier verifier_;
  /// What the client's last message must begin with: its header, and both nonces.
  std::string binding_;
  std::string nonce_;
  std::string client_first_;
  std::string server_first_;
};

}  // namespace weir::kafka
