#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/node/cluster/trust.h"

namespace weir::node {

struct UserLogin {
  std::string user;
  /// The stretched password, right or wrong. Empty if none was given.
  std::string secret;
  /// `secret` is SCRAM's ClientKey instead.
  bool scram = false;
};

/// What a client offered as proof of who it is.
struct Credentials {
  std::optional<UserLogin> login{};
  /// The common name of a certificate that the network has verified.
  std::optional<std::string> certified{};
  /// Set for a peer, and for a node's front end. With a `login`, the front end vouches for that
  /// user, or for a guest if the name is empty, and has only their rights.
  std::optional<ProvenNode> node{};

  [[nodiscard]] bool may_do_anything() const { return node && !login; }
};

/// What a client may do in its home namespace, by one version of the catalog.
struct Rights {
  /// Empty while the cluster has no users.
  std::string user;
  std::string home;
  /// The filters within which the client has each right.
  std::vector<std::string> publish;
  std::vector<std::string> consume;
  bool admin = false;

  [[nodiscard]] bool may_publish(std::string_view topic) const;
  /// Whether the client may put a message into a stream of its choice, which has these bindings.
  [[nodiscard]] bool may_store(std::string_view topic,
                               const std::vector<std::string>& bindings) const;
  [[nodiscard]] bool may_consume(std::string_view topic_or_filter) const;
};

}  // namespace weir::node
