#include "core/machines/catalog/keyring.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/machines/catalog/catalog.h"

namespace weir::catalog {

bool rekey(Catalog& catalog, const Rekey& command) {
  Keyring& keyring = catalog.keyring;
  const Keyring before = keyring;
  for (const KeyChange& each : command.changes) {
    const auto known = keyring.keys.find(each.node);
    const bool expected =
        known == keyring.keys.end() ? each.was.empty() : known->second == each.was;
    if (expected && catalog.nodes.contains(each.node)) keyring.keys[each.node] = each.key;
  }
  std::erase_if(keyring.keys, [&catalog](const auto& each) {
    return std::ranges::binary_search(catalog.removed, each.first);
  });
  if (!command.secret.empty()) keyring.secrets.push_back(command.secret);
  return keyring != before;
}

Result<void> change(Catalog& catalog, const wire::AdmitNode& command) {
  std::map<NodeId, std::string>& keys = catalog.keyring.keys;
  if (command.node == NodeId() || command.key.size() != kSecretBytes) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("a node's id is at least 1, and its key has {} bytes", kSecretBytes));
  }
  if (std::ranges::binary_search(catalog.removed, command.node)) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("node {} was removed, and an id is never used again", command.node));
  }
  if (!catalog.nodes.contains(command.node) && keys.size() >= wire::kMaxNodes) {
    return fail(ErrorCode::too_large,
                fmt::format("a cluster has at most {} nodes", wire::kMaxNodes));
  }
  keys[command.node] = command.key;
  return {};
}

}  // namespace weir::catalog
