#include "core/machines/catalog/placement.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

namespace weir::catalog {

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
                                       const Destination* destination) const {
  std::vector<Member> found;
  for (const auto& [id, node] : catalog_.nodes) {
    if (node.can_host(destination) && usable_(id) &&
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

void Placer::fill(std::vector<Member>& members, const Destination* destination, std::size_t size) {
  const auto cost = [&](Member candidate) {
    const std::string& zone = catalog_.nodes.at(candidate.node).profile.zone;
    const auto neighbours = std::ranges::count_if(
        members, [&](Member each) { return catalog_.nodes.at(each.node).profile.zone == zone; });
    return std::tuple(neighbours, replicas_[candidate.node], candidate.node);
  };
  while (members.size() < size) {
    const std::vector<Member> choice = candidates(members, destination);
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
  if (members.empty()) return members;
  choose_leader(members);
  count(members, 1);
  return members;
}

std::size_t Placer::catalog_voters() const {
  const auto active = static_cast<std::size_t>(std::ranges::count_if(
      catalog_.nodes, [](const auto& node) { return node.second.state == NodeState::active; }));
  // An even number survives no more failures than the odd one below it.
  if (active >= 3) return active >= kMaxCatalogVoters ? kMaxCatalogVoters : 3;
  return std::min(active, catalog_.own.owner.members.size());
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

std::optional<std::vector<Member>> Placer::improve(const Partition& partition,
                                                   const Destination* destination) {
  const std::vector<Member>& owners = partition.owner.members;
  const auto holds_quorum = [](const std::vector<Member>& members, auto counts) {
    return std::cmp_greater_equal(std::ranges::count_if(members, counts), quorum_of(members));
  };
  if (partition.handoff ||
      !holds_quorum(owners, [this](Member each) { return catalog_.current(each); })) {
    return std::nullopt;
  }
  std::vector<Member> members;
  for (const Member& owner : owners) {
    const Node& node = catalog_.nodes.at(owner.node);
    if (catalog_.staying(owner) || node.can_host(destination))
      members.push_back(node.profile.member);
  }
  if (members == owners && !catalog_.rebalancing) return std::nullopt;

  // With too few nodes a partition has fewer replicas, until nodes are added.
  std::size_t size = catalog_voters();
  if (destination != nullptr) {
    const auto hosts = std::ranges::count_if(catalog_.nodes, [destination](const auto& node) {
      return node.second.can_host(destination);
    });
    const std::size_t wanted = partition.pinned ? owners.size() : destination->options.replicas;
    size = std::min(wanted, std::max(members.size(), static_cast<std::size_t>(hosts)));
  }
  if (members.size() > size) {
    choose_leader(members);
    members.resize(size);
  }
  fill(members, destination, size);
  if (members == owners && !partition.pinned) even_out(members, destination);
  if (members == owners || members.size() < size || members.empty() ||
      !holds_quorum(members, [this](Member each) { return usable_(each.node); })) {
    return std::nullopt;
  }
  if (destination != nullptr) count(owners, -1);
  choose_leader(members);
  if (destination != nullptr) count(members, 1);
  return members;
}

}  // namespace weir::catalog
