#include "core/machines/catalog/catalog.h"

#include <algorithm>
#include <utility>

#include "core/base/frame.h"

namespace weir::catalog {
namespace {

constexpr std::size_t kMaxCatalogVoters = 5;

wire::PartitionMap map_of(const Partition& partition) {
  wire::PartitionMap map{partition.route(), nodes_of(partition.owner.members), std::nullopt,
                         partition.moves};
  if (const auto& handoff = partition.handoff) {
    map.handoff =
        wire::HandoffMap{handoff->origin, handoff->again ? HandoffPhase::moving : handoff->phase,
                         handoff->target.group, nodes_of(handoff->target.members)};
  }
  return map;
}

}  // namespace

Catalog found(std::vector<Member> founders) {
  std::ranges::sort(founders, {}, &Member::node);
  std::uint64_t id = 0;
  for (const Member& each : founders) id = mix(mix(id, each.node.value), each.incarnation.value);
  Placement voters{GroupId(kCatalogPartition.value), founders};
  voters.members.resize(std::min(founders.size(), kMaxCatalogVoters));
  const GroupId next_group = voters.group + 1;
  return {ClusterId(id | 1U),
          CatalogVersion(1),
          CatalogVersion(1),
          std::move(founders),
          {kCatalogPartition, Epoch(1), std::move(voters)},
          {},
          next_group};
}

std::map<GroupId, Assignment> assignments(const Catalog& catalog) {
  std::map<GroupId, Assignment> all;
  const auto add = [&all](const Partition& partition, const Stream* stream) {
    all[partition.owner.group] = {&partition.owner, &partition, stream};
    if (!partition.handoff) return;
    for (const Placement* side : {&partition.handoff->source, &partition.handoff->target}) {
      all[side->group] = {side, &partition, stream};
    }
  };
  add(catalog.own, nullptr);
  for (const auto& [name, stream] : catalog.streams) {
    for (const Partition& partition : stream.partitions) add(partition, &stream);
  }
  return all;
}

wire::ClusterMap map_for(const Catalog& catalog, const std::string& namespace_name) {
  wire::ClusterMap map{catalog.version, catalog.bindings, 0, {}, map_of(catalog.own), {}};
  for (auto each = catalog.streams.lower_bound({namespace_name, ""});
       each != catalog.streams.end() && each->first.namespace_name == namespace_name; ++each) {
    const Stream& stream = each->second;
    map.streams.push_back({stream.options, stream.created, {}});
    for (const Partition& partition : stream.partitions) {
      map.streams.back().partitions.push_back(map_of(partition));
    }
  }
  return map;
}

}  // namespace weir::catalog
