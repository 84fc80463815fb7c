#include "core/machines/catalog/placement.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

namespace weir::catalog {
namespace {

std::size_t catalog_voters(const Catalog& catalog) {
  const std::size_t active = catalog.hosts(nullptr);
  // An even number survives no more failures than the odd one below it.
  if (active >= 3) return active >= kMaxCatalogVoters ? kMaxCatalogVoters : 3;
  return std::min(active, catalog.own.owner.members.size());
}

/// With too few nodes a partition has fewer replicas, until nodes are added. `staying` of its
/// members can stay in any case.
std::size_t wanted_size(const Catalog& catalog, const Partition& partition,
                        const Destination* destination, std::size_t staying) {
  if (destination == nullptr) return catalog_voters(catalog);
  const std::size_t wanted =
      partition.pinned ? partition.owner.members.size() : destination->options.replicas;
  return wanted <= staying ? wanted
                           : std::clamp<std::size_t>(catalog.hosts(destination), staying, wanted);
}

}  // namespace

bool is_short(const Catalog& catalog, const Partition& partition, const Destination* destination) {
  const std::size_t size = partition.owner.members.size();
  return size < wanted_size(catalog, partition, destination, size);
}

std::size_t count_short(const Catalog& catalog) {
  std::size_t count = 0;
  for_each_partition(catalog, [&](const Partition& partition, const Destination* destination) {
    if (is_short(catalog, partition, destination)) ++count;
  });
  return count;
}

Placer::Placer(const Catalog& catalog, std::function<bool(NodeId)> usable)
    : catalog_(catalog), usable_(std::move(usable)) {
  for_each_partition(catalog, [this](const Partition& partition, const Destination* destination) {
    if (destination != nullptr) count(partition.destined().members, 1);
  });
}

void Placer::count(const std::vector<Member>& members, int change) {
  leaders_[members.front().node] += change;
  for (const Member& member : members) replicas_[member.node] += change;
}

std::vector<Member> Placer::candidates(const std::vector<Member>& members,
                                       const Destination* destination, bool usable) const {
  std::vector<Member> found;
  for (const auto& [id, node] : catalog_.nodes) {
    if (node.can_host(destination) && usable_(id) == usable &&
        std::ranges::find(members, id, &Member::node) == members.end()) {
      found.push_back(node.profile.member);
    }
  }
  return found;
}

std::size_t Placer::zones(const std::vector<Member>& members) const {
  std::set<std::string_view> distinct;
  for (const Member& member : members) distinct.insert(catalog_.nodes.at(member.node).profile.zone);
  return distinct.size();
}

void Placer::fill(std::vector<Member>& members, const Destination* destination, std::size_t size,
                  bool usable) {
  const auto cost = [&](Member candidate) {
    const std::string& zone = catalog_.nodes.at(candidate.node).profile.zone;
    const auto neighbours = std::ranges::count_if(
        members, [&](Member each) { return catalog_.nodes.at(each.node).profile.zone == zone; });
    return std::tuple(neighbours, replicas_[candidate.node], candidate.node);
  };
  while (members.size() < size) {
    const std::vector<Member> choice = candidates(members, destination, usable);
    if (choice.empty()) return;
    members.push_back(std::ranges::min(choice, {}, cost));
  }
}

void Placer::choose_leader(std::vector<Member>& members) {
  std::ranges::sort(members, {}, [this](Member each) {
    return std::tuple(!usable_(each.node), leaders_[each.node], each.node);
  });
}

std::vector<Member> Placer::place(const Destination& destination, std::size_t replicas) {
  std::vector<Member> members;
  fill(members, &destination, replicas);
  fill(members, &destination, replicas, /*usable=*/false);
  if (members.empty()) return members;
  choose_leader(members);
  count(members, 1);
  return members;
}

void Placer::even_out(std::vector<Member>& members, const Destination* destination) {
  // A swap must gain a zone, or lose none and narrow a gap in load of at least two.
  std::pair best(zones(members), 1);
  std::vector<Member> chosen = members;
  for (const Member candidate : candidates(members, destination)) {
    for (std::size_t i = 0; i < members.size(); ++i) {
      std::vector<Member> swapped = members;
      swapped[i] = candidate;
      const int gap = replicas_[members[i].node] - replicas_[candidate.node];
      const std::pair gain(zones(swapped), destination != nullptr ? gap : 0);
      if (gain <= best) continue;
      best = gain;
      chosen = std::move(swapped);
    }
  }
  members = std::move(chosen);
}

void Placer::replace_gone(std::vector<Member>& members, const Destination* destination,
                          const std::vector<NodeId>& gone) {
  for (const NodeId node : gone) {
    std::vector<Member> others = members;
    std::erase_if(others, [node](Member each) { return each.node == node; });
    fill(others, destination, members.size());
    // A member that is gone stays in the group if no node can replace it.
    if (others.size() == members.size()) members = std::move(others);
  }
}

std::optional<std::vector<Member>> Placer::improve(const Partition& partition,
                                                   const Destination* destination,
                                                   const Casualties& casualties) {
  const std::vector<Member>& owners = partition.owner.members;
  const auto holds_quorum = [](const std::vector<Member>& members, auto counts) {
    return std::cmp_greater_equal(std::ranges::count_if(members, counts), quorum_of(members));
  };
  const auto whole = [&](Member each) {
    return catalog_.current(each) && !casualties.has(each.node);
  };
  if (partition.handoff || !holds_quorum(owners, whole)) return std::nullopt;
  // A group's members never change, so a lost replica is made again in a new group.
  const auto stays = [&](const std::vector<Member>& members) {
    return members == owners && casualties.lost.empty();
  };
  std::vector<Member> members;
  for (const Member& owner : owners) {
    const Node& node = catalog_.nodes.at(owner.node);
    if (catalog_.staying(owner) || node.can_host(destination))
      members.push_back(node.profile.member);
  }
  replace_gone(members, destination, casualties.gone);
  // Of four voters, three that are up survive more than all four.
  if (destination == nullptr && members.size() > catalog_voters(catalog_)) {
    const auto is_gone = [&](Member each) {
      return std::ranges::count(casualties.gone, each.node) > 0;
    };
    if (const auto gone = std::ranges::find_if(members, is_gone); gone != members.end())
      members.erase(gone);
  }
  const bool mends = !stays(members);
  if (!mends && !catalog_.rebalancing && !is_short(catalog_, partition, destination))
    return std::nullopt;

  const std::size_t size = wanted_size(catalog_, partition, destination, members.size());
  if (members.size() > size) {
    choose_leader(members);
    members.resize(size);
  }
  fill(members, destination, size);
  if (stays(members) && !partition.pinned && catalog_.rebalancing) even_out(members, destination);
  // A casualty is replaced at once, also in a group that waits for a node in order to grow.
  const std::size_t enough = mends ? std::min(size, owners.size()) : size;
  if (stays(members) || members.size() < enough || members.empty() ||
      !holds_quorum(members, [this](Member each) { return usable_(each.node); })) {
    return std::nullopt;
  }
  if (destination != nullptr) count(owners, -1);
  choose_leader(members);
  if (destination != nullptr) count(members, 1);
  return members;
}

}  // namespace weir::catalog
