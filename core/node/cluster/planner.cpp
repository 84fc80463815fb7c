#include "core/node/cluster/planner.h"

#include <algorithm>
#include <utility>

#include "core/machines/catalog/changes.h"
#include "core/machines/catalog/placement.h"

namespace weir::node {
namespace {

catalog::Casualties casualties_of(const catalog::Placement& group,
                                  const ClusterView& cluster_view) {
  catalog::Casualties found;
  for (const Member& member : group.members) {
    const Condition* condition = cluster_view.condition_of(member);
    if (cluster_view.gone(member.node) || (condition != nullptr && condition->stays_full)) {
      found.gone.push_back(member.node);
    }
    if (condition != nullptr && std::ranges::count(condition->lost, group.group) > 0) {
      found.lost.push_back(member.node);
    }
  }
  return found;
}

bool leads_nowhere(const catalog::Catalog& catalog, const catalog::Handoff& handoff,
                   const ClusterView& cluster_view) {
  const std::vector<Member>& members = handoff.target.members;
  const catalog::Casualties casualties = casualties_of(handoff.target, cluster_view);
  const auto staying = std::ranges::count_if(
      members, [&](Member each) { return catalog.staying(each) && !casualties.has(each.node); });
  return handoff.phase == HandoffPhase::moving &&
         std::cmp_less(staying, catalog::quorum_of(members));
}

}  // namespace

const Condition* ClusterView::condition_of(Member member) const {
  if (member == peers.self().profile.member) return &own;
  const Peers::Heard* heard = peers.heard(member);
  return heard != nullptr ? &heard->condition : nullptr;
}

bool ClusterView::has_casualties(const catalog::Catalog& catalog) const {
  return std::ranges::any_of(catalog.nodes, [this](const auto& node) {
    const Condition* condition = condition_of(node.second.profile.member);
    return condition != nullptr ? !condition->lost.empty() || condition->stays_full
                                : gone(node.first);
  });
}

catalog::Absence ClusterView::absence(const catalog::Catalog& catalog) const {
  catalog::Absence absent;
  for (const auto& [id, node] : catalog.nodes) {
    const Condition* condition = condition_of(node.profile.member);
    // A broken link tells of a crash long before the silence does.
    if (condition == nullptr || condition->disk_full ||
        (condition != &own && (!peers.reaches(id) || peers.leaving(id)))) {
      absent.nodes.push_back(id);
    }
  }
  return absent;
}

std::vector<catalog::ControllerCommand> enrolments(const catalog::Catalog& catalog,
                                                   const ClusterView& cluster_view) {
  const Peers& peers = cluster_view.peers;
  std::vector<catalog::ControllerCommand> commands;
  if (!catalog.absent) commands.emplace_back(cluster_view.absence(catalog));
  const auto consider = [&](const wire::NodeProfile& profile) {
    if (catalog::would_enrol(catalog, profile)) commands.emplace_back(profile);
  };
  consider(peers.self().profile);
  for (const NodeId node : peers.all()) {
    if (const Peers::Heard* heard = peers.heard(node)) consider(heard->identity->profile);
  }
  return commands;
}

std::vector<catalog::ControllerCommand> plan(const catalog::Catalog& catalog,
                                             const ClusterView& cluster_view) {
  std::vector<catalog::ControllerCommand> commands = enrolments(catalog, cluster_view);
  if (!commands.empty()) return commands;

  bool anything_due = catalog.rebalancing || cluster_view.has_casualties(catalog);
  std::size_t handoffs = 0;
  std::size_t own_moves = 0;
  catalog::for_each_partition(
      catalog, [&](const catalog::Partition& partition, const catalog::Destination* destination) {
        // A rebalancing ends without the nodes that are gone, and one of those may have come back.
        anything_due = anything_due || catalog::is_short(catalog, partition, destination);
        for (const Member& member : partition.owner.members) {
          anything_due = anything_due || !catalog.staying(member);
        }
        if (!partition.handoff) return;
        ++handoffs;
        own_moves += partition.handoff->manual ? 0 : 1;
        if (leads_nowhere(catalog, *partition.handoff, cluster_view)) {
          commands.emplace_back(
              catalog::Decision{partition.handoff->id, catalog::Decision::Kind::abort});
        }
      });
  const auto usable = [&](NodeId node) {
    const Condition* condition = cluster_view.condition_of(catalog.nodes.at(node).profile.member);
    return condition != nullptr && !condition->disk_full;
  };
  if (anything_due) {
    const std::size_t most_moves = cluster_view.peers.caps().moves_at_once;
    catalog::Placer placer(catalog, usable);
    catalog::for_each_partition(
        catalog, [&](const catalog::Partition& partition, const catalog::Destination* destination) {
          // The catalog is small, and everything else depends on it, so it never waits its turn.
          if (own_moves >= most_moves && destination != nullptr) return;
          if (auto members = placer.improve(partition, destination,
                                            casualties_of(partition.owner, cluster_view))) {
            commands.emplace_back(catalog::Move{partition.route(), std::move(*members)});
            ++own_moves;
          }
        });
  }
  bool all_usable = true;
  for (const auto& [id, node] : catalog.nodes) {
    all_usable =
        all_usable && (node.state != NodeState::active || usable(id) || cluster_view.gone(id));
    if (catalog::can_forget(catalog, id)) commands.emplace_back(catalog::Forget{id});
  }
  if (catalog.rebalancing && commands.empty() && handoffs == 0 && all_usable) {
    commands.emplace_back(catalog::Balanced{catalog.version});
  }
  return commands;
}

}  // namespace weir::node
