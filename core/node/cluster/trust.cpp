#include "core/node/cluster/trust.h"

#include <algorithm>
#include <tuple>

namespace weir::node {

TrustList TrustList::of(const catalog::Catalog& catalog) {
  TrustList list{.cluster = catalog.cluster,
                 .version = catalog.version,
                 .has_users = !catalog.accounts.empty(),
                 .founders = catalog.founders,
                 .removed = catalog.removed,
                 .keyring = catalog.keyring};
  for (const auto& [id, node] : catalog.nodes) {
    const Incarnation incarnation = node.profile.member.incarnation;
    if (incarnation != Incarnation()) list.incarnations[id] = incarnation;
  }
  return list;
}

std::optional<std::string> TrustList::secret_of(std::uint64_t wanted, NodeId a, NodeId b) const {
  if (wanted > era()) return std::nullopt;
  if (wanted > 0) return keyring.secrets[wanted - 1];
  if (a == b || !incarnations.contains(a) || !incarnations.contains(b)) return std::nullopt;
  return encode_string(
      std::tuple(founders, incarnations.at(std::min(a, b)), incarnations.at(std::max(a, b))));
}

bool TrustList::admits(const ProvenNode& node, bool lost) const {
  if (std::ranges::binary_search(removed, node.claim.node)) return false;
  if (!has_users || node.certified) return true;
  const auto recorded = keyring.keys.find(node.claim.node);
  if (recorded != keyring.keys.end() && recorded->second == node.claim.key) return true;
  if (node.era == 0U) return recorded == keyring.keys.end() && era() <= 1;
  return lost && node.era == era();
}

}  // namespace weir::node
