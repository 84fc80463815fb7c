#include "core/broker/planner.h"

#include <algorithm>
#include <utility>

#include "core/machines/catalog/changes.h"
#include "core/machines/catalog/placement.h"

namespace weir::broker {
namespace {

/// Of the cluster's own handoffs. Each costs its nodes a copy of a partition.
constexpr std::size_t kMaxMovesAtOnce = 8;

bool leads_nowhere(const catalog::Catalog& catalog, const catalog::Handoff& handoff) {
  const std::vector<Member>& members = handoff.target.members;
  const auto staying =
      std::ranges::count_if(members, [&](Member each) { return catalog.staying(each); });
  return handoff.phase == HandoffPhase::moving &&
         std::cmp_less(staying, catalog::quorum_of(members));
}

}  // namespace

std::vector<catalog::Decree> enrolments(const catalog::Catalog& catalog, const Peers& peers) {
  std::vector<catalog::Decree> decrees;
  const auto consider = [&](const wire::NodeProfile& profile) {
    if (catalog::would_enrol(catalog, profile)) decrees.emplace_back(profile);
  };
  consider(peers.self().profile);
  for (const NodeId node : peers.all()) {
    if (const Peers::Heard* heard = peers.heard(node)) consider(heard->identity->profile);
  }
  return decrees;
}

bool at_rest(const catalog::Catalog& catalog) {
  bool resting = !catalog.rebalancing && std::ranges::none_of(catalog.nodes, [](const auto& node) {
    return node.second.state == NodeState::leaving;
  });
  const auto staying = [&](Member member) { return catalog.staying(member); };
  catalog::for_each_partition(catalog, [&](const catalog::Partition& partition, const auto*) {
    resting =
        resting && !partition.handoff && std::ranges::all_of(partition.owner.members, staying);
  });
  return resting;
}

std::vector<catalog::Decree> plan(const catalog::Catalog& catalog, const Peers& peers,
                                  bool own_disk_full) {
  std::vector<catalog::Decree> decrees = enrolments(catalog, peers);
  if (!decrees.empty() || at_rest(catalog)) return decrees;

  bool anything_due = catalog.rebalancing;
  std::size_t handoffs = 0;
  std::size_t own_moves = 0;
  catalog::for_each_partition(catalog, [&](const catalog::Partition& partition, const auto*) {
    for (const Member& member : partition.owner.members) {
      anything_due = anything_due || !catalog.staying(member);
    }
    if (!partition.handoff) return;
    ++handoffs;
    own_moves += partition.handoff->manual ? 0 : 1;
    if (leads_nowhere(catalog, *partition.handoff)) {
      decrees.emplace_back(catalog::Ruling{partition.handoff->id, catalog::Ruling::Kind::abort});
    }
  });
  const auto usable = [&](NodeId node) {
    if (node == peers.self().profile.member.node) return !own_disk_full;
    const Peers::Heard* heard = peers.heard(node);
    return heard != nullptr && !heard->disk_full &&
           catalog.current(heard->identity->profile.member);
  };
  if (anything_due) {
    catalog::Placer placer(catalog, usable);
    catalog::for_each_partition(
        catalog, [&](const catalog::Partition& partition, const catalog::Destination* destination) {
          // The catalog is small, and everything else depends on it, so it never waits its turn.
          if (own_moves >= kMaxMovesAtOnce && destination != nullptr) return;
          if (auto members = placer.improve(partition, destination)) {
            decrees.emplace_back(catalog::Move{partition.route(), std::move(*members)});
            ++own_moves;
          }
        });
  }
  bool all_usable = true;
  for (const auto& [id, node] : catalog.nodes) {
    all_usable = all_usable && (node.state != NodeState::active || usable(id));
    if (catalog::can_forget(catalog, id)) decrees.emplace_back(catalog::Forget{id});
  }
  if (catalog.rebalancing && decrees.empty() && handoffs == 0 && all_usable) {
    decrees.emplace_back(catalog::Balanced{catalog.version});
  }
  return decrees;
}

}  // namespace weir::broker
