#pragma once

/// \file
/// Users, their rights, and the files for TLS (docs/security.md).

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weir {

/// What a `Grant` allows.
enum class Right : std::uint8_t {
  publish = 0,  ///< Publish, and execute commands.
  consume = 1,  ///< Read streams, work queues, subscribe, query states, look up receipts.
  admin = 2,    ///< Both, and create, delete and move destinations.
};

/// One right of a user, in one namespace or in all.
struct Grant {
  Right right = Right::consume;
  /// "*" means all namespaces. Managing nodes and users takes `admin` on "*".
  std::string namespace_name = "default";
  /// Narrows `publish` and `consume` to these topics; a level `{user}` stands for the user's name.
  /// A stream may be read if all its bindings lie within the filter. A state counts as the topic of
  /// its name.
  std::string filter = "#";
};

/// A user, for `Client::add_user`.
struct User {
  /// Also the common name of the user's certificate. It may not start with "node-".
  std::string name;
  /// The namespace that the user works in unless the client names another.
  std::string home = "default";
  std::vector<Grant> grants{};
};

/// A user, as `Client::users` lists it.
struct UserInfo {
  User user;
  bool has_password = false;
};

/// The paths of the PEM files for TLS.
struct TlsOptions {
  /// The authority that signs the cluster's certificates.
  std::string ca;
  /// A node's certificate has the common name "node-ID", and a user's has the user's name. A client
  /// may go without one.
  std::string certificate{};
  /// The certificate's private key, unencrypted.
  std::string key{};
};

}  // namespace weir
