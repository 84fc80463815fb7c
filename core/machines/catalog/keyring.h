#pragma once

// What the catalog holds so that nodes can tell each other from strangers.
// core/node/cluster/trust.h says how it is used.

#include <map>
#include <string>
#include <vector>

#include "core/wire/admin.h"

namespace weir::catalog {

struct Catalog;

struct Keyring {
  /// Each node's public key. An admitted node has one before it has joined.
  std::map<NodeId, std::string> keys;
  /// The cluster's secrets. One is drawn with the first user, and another whenever a node is
  /// removed, which that node never learns. Their number is the era.
  std::vector<std::string> secrets;

  friend bool operator==(const Keyring&, const Keyring&) = default;
  void serialize(auto& archive) { archive(keys, secrets); }
};

/// A change is ignored unless the node's key is still `was`, so that it cannot undo an admission.
struct KeyChange {
  NodeId node;
  std::string was;
  std::string key;
  void serialize(auto& archive) { archive(node, was, key); }
};

/// The controller's command: the keys that nodes have proved, and a secret if a new era is due.
struct Rekey {
  std::vector<KeyChange> changes;
  std::string secret;
  void serialize(auto& archive) { archive(changes, secret); }
};

/// Also drops the keys of removed nodes. Says whether it changed anything.
bool rekey(Catalog& catalog, const Rekey& command);
Result<void> change(Catalog& catalog, const wire::AdmitNode& command);

}  // namespace weir::catalog
