#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weir {

enum class Right : std::uint8_t {
  publish = 0,  ///< Publish, and execute commands.
  consume = 1,  ///< Read streams, work queues, subscribe, query states, look up receipts.
  admin = 2,    ///< Both, and create, delete and move destinations.
};

struct Grant {
  Right right = Right::consume;
  /// "*" means all. Nodes and users are managed with `admin` on "*".
  std::string namespace_name = "default";
  /// Narrows `publish` and `consume` to these topics; a level `{user}` stands for the user's name.
  /// A stream may be read if all its bindings lie within. A state counts as the topic of its name.
  std::string filter = "#";
};

struct User {
  /// Also the common name of the user's certificate. It may not start with "node-".
  std::string name;
  std::string home = "default";
  std::vector<Grant> grants{};
};

struct UserInfo {
  User user;
  bool has_password = false;
};

/// Paths of PEM files.
struct TlsOptions {
  /// The authority that signs the cluster's certificates.
  std::string ca;
  /// A node's certificate has the common name "node-ID". A client may go without one.
  std::string certificate{};
  std::string key{};
};

}  // namespace weir
