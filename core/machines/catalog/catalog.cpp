#include "core/machines/catalog/catalog.h"

#include <algorithm>
#include <utility>

#include "core/base/frame.h"
#include "core/machines/catalog/placement.h"

namespace weir::catalog {
namespace {

wire::PartitionMap map_of(const Catalog& catalog, const Partition& partition) {
  wire::PartitionMap map{
      partition.route(), nodes_of(partition.owner.members), std::nullopt, partition.moves, {}};
  if (const auto& handoff = partition.handoff) {
    map.handoff =
        wire::HandoffMap{handoff->origin, handoff->again ? HandoffPhase::moving : handoff->phase,
                         handoff->target.group, nodes_of(handoff->target.members)};
  }
  for (const Member& member : partition.owner.members) {
    if (!catalog.current(member)) map.lost.push_back(member.node);
  }
  return map;
}

}  // namespace

std::vector<std::uint32_t> Destination::partitions_until(CatalogVersion version) const {
  std::vector<std::uint32_t> counts;
  for (const Growth& growth : growths) {
    counts.push_back(growth.from);
    if (growth.at > version) return counts;
  }
  counts.push_back(options.partitions);
  return counts;
}

bool Node::runs(const Fingerprint& program) const {
  return std::ranges::find(profile.programs, program) != profile.programs.end();
}

bool Node::can_host(const Destination* destination) const {
  if (state != NodeState::active) return false;
  if (destination == nullptr || destination->programs.empty()) return true;
  const wire::ProgramBinding& binding = destination->programs.back();
  return runs(binding.current) && (!binding.previous || runs(*binding.previous));
}

std::uint32_t Catalog::hosts(const Destination* destination) const {
  return static_cast<std::uint32_t>(std::ranges::count_if(
      nodes, [destination](const auto& node) { return node.second.can_host(destination); }));
}

bool Catalog::current(Member member) const {
  const auto node = nodes.find(member.node);
  return node != nodes.end() && node->second.profile.member == member;
}

bool Catalog::staying(Member member) const {
  return current(member) && nodes.at(member.node).state == NodeState::active;
}

Catalog found(std::vector<Member> founders) {
  std::ranges::sort(founders, {}, &Member::node);
  std::uint64_t id = 0;
  std::map<NodeId, Node> nodes;
  for (const Member& each : founders) {
    id = mix(mix(id, each.node.value), each.incarnation.value);
    nodes[each.node].profile.member = each;
  }
  Placement voters{GroupId(kCatalogPartition.value), founders};
  voters.members.resize(std::min(founders.size(), kMaxCatalogVoters));
  const GroupId next_group = voters.group + 1;
  return {.cluster = ClusterId(id | 1U),
          .version = CatalogVersion(1),
          .bindings = CatalogVersion(1),
          .founders = std::move(founders),
          .nodes = std::move(nodes),
          .own = {kCatalogPartition, Epoch(1), std::move(voters)},
          .next_group = next_group,
          .absent = std::vector<NodeId>()};
}

std::map<GroupId, Assignment> assignments(const Catalog& catalog) {
  std::map<GroupId, Assignment> all;
  for_each_partition(catalog, [&all](const Partition& partition, const Destination* destination) {
    for_each_placement(partition, [&](const Placement& placement) {
      all[placement.group] = {&placement, &partition, destination};
    });
  });
  return all;
}

Owners::Owners(const Catalog& catalog) {
  for (const auto& [name, destination] : catalog.destinations) {
    for (const Partition& partition : destination.partitions) {
      if (runs_.empty() || runs_.back().owner.name != &name ||
          runs_.back().last + 1 != partition.id) {
        runs_.push_back({partition.id, partition.id, {&name, &destination}});
      }
      runs_.back().last = partition.id;
    }
  }
  std::ranges::sort(runs_, {}, &Run::last);
}

const Owner* Owners::find(PartitionId partition) const {
  const auto run = std::ranges::lower_bound(runs_, partition, {}, &Run::last);
  return run != runs_.end() && run->first <= partition ? &run->owner : nullptr;
}

std::string name_of(const wire::DestinationName& name, const Destination& destination,
                    const Partition& partition) {
  return fmt::format("{}/{}/{}", name.namespace_name, name.name,
                     &partition - destination.partitions.data());
}

std::string name_of(const Catalog& catalog, PartitionId partition) {
  for (const auto& [name, destination] : catalog.destinations) {
    const auto found = std::ranges::find(destination.partitions, partition, &Partition::id);
    if (found != destination.partitions.end()) return name_of(name, destination, *found);
  }
  return "the catalog";
}

bool lacks_replicas(const Partition& partition, const Destination* destination) {
  return destination != nullptr && !partition.pinned &&
         partition.owner.members.size() < destination->options.replicas;
}

bool at_rest(const Catalog& catalog) {
  bool resting = !catalog.rebalancing && std::ranges::none_of(catalog.nodes, [](const auto& node) {
    return node.second.state == NodeState::leaving;
  });
  const auto staying = [&](Member member) { return catalog.staying(member); };
  for_each_partition(catalog, [&](const Partition& partition, const auto*) {
    resting =
        resting && !partition.handoff && std::ranges::all_of(partition.owner.members, staying);
  });
  return resting;
}

wire::ClusterMap map_for(const Catalog& catalog, const std::string& namespace_name) {
  wire::ClusterMap map;
  map.version = catalog.version;
  map.bindings = catalog.bindings;
  map.namespace_name = namespace_name;
  map.catalog = map_of(catalog, catalog.own);
  map.at_rest = at_rest(catalog);
  map.deletions = catalog.deletions;
  std::map<NodeId, std::uint32_t> replicas;
  const auto count = [&replicas](const Placement& placement) {
    for (const Member& member : placement.members) ++replicas[member.node];
  };
  for_each_partition(catalog, [&](const Partition& partition, const Destination* destination) {
    count(partition.handoff ? partition.handoff->source : partition.owner);
    if (partition.handoff) count(partition.handoff->target);
    if (lacks_replicas(partition, destination)) ++map.short_partitions;
  });
  map.nodes.reserve(catalog.nodes.size());
  for (const auto& [id, node] : catalog.nodes) {
    map.nodes.push_back({id, node.profile.address, node.profile.zone, node.state, replicas[id],
                         node.profile.kafka});
  }
  for (const auto& [name, destination] : destinations_in(catalog, namespace_name)) {
    map.destinations.push_back({destination.kind,
                                destination.options,
                                destination.rules,
                                destination.created,
                                destination.rebound,
                                {},
                                std::nullopt});
    wire::DestinationMap& added = map.destinations.back();
    added.left_short =
        destination.replication == Replication::unrecorded &&
        destination.options.replicas < std::min(kDefaultReplicas, catalog.hosts(&destination));
    for (const Growth& growth : destination.growths)
      added.earlier_partitions.push_back(growth.from);
    added.kafka = destination.kafka;
    added.deletions = destination.deletions;
    if (!destination.programs.empty()) added.program = destination.programs.back();
    added.partitions.reserve(destination.partitions.size());
    for (const Partition& partition : destination.partitions) {
      added.partitions.push_back(map_of(catalog, partition));
    }
  }
  return map;
}

}  // namespace weir::catalog
