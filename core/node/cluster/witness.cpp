#include "core/node/cluster/witness.h"

namespace weir::node {

void Witness::await(const catalog::Catalog& catalog, Duration limit) {
  deadline_ = clock_.now() + limit;
  for (const auto& [id, node] : catalog.nodes) {
    if (id != self_.node) awaited_.insert(id);
  }
}

bool Witness::trust(const wire::PeerIdentity& peer, LogMark mark) {
  // A node that cannot use its disk has no runs.
  if (peer.runs.empty()) return true;
  const auto seen = wal_.witnessed().find(peer.profile.member);
  if (seen != wal_.witnessed().end() && has_forgotten(peer.runs, seen->second)) return false;
  mark.run = peer.runs.back().run;
  wal_.witness(peer.profile.member, mark);
  return true;
}

storage::Witnessed Witness::seen_of(NodeId node) const {
  const storage::Witnessed& all = wal_.witnessed();
  return {all.lower_bound({node, Incarnation()}), all.lower_bound({node + 1, Incarnation()})};
}

bool Witness::convicts(const storage::Witnessed& seen) const {
  const auto own = seen.find(self_);
  return own != seen.end() && has_forgotten(wal_.runs(), own->second);
}

void Witness::follow(const catalog::Catalog& catalog) {
  wal_.forget_witnessed([&catalog](Member member) {
    const auto node = catalog.nodes.find(member.node);
    return node == catalog.nodes.end() ||
           (node->second.profile.member != member && node->second.former != member.incarnation);
  });
}

}  // namespace weir::node
