#include "sim/faults/groups.h"

#include <algorithm>

namespace weir::sim {

using Groups = Minority::Groups;

Groups groups_ever(const Stage& stage, const std::vector<NodeId>& catalog) {
  Groups groups{catalog};
  for (const auto& [name, live] : stage.created) {
    for (const PartitionInfo& partition : live.partitions) groups.push_back(partition.replicas);
  }
  for (const auto& [name, state] : stage.states) {
    for (const PartitionInfo& partition : state.as_created.partitions) {
      groups.push_back(partition.replicas);
    }
  }
  for (const PartitionInfo& log : stage.logs) groups.push_back(log.replicas);
  for (const PartitionInfo& partition : stage.fleet) groups.push_back(partition.replicas);
  for (const PartitionInfo& partition : stage.topics) groups.push_back(partition.replicas);
  for (const PartitionInfo& partition : stage.web) groups.push_back(partition.replicas);
  for (const FaultPlan& fault : stage.plan.faults) {
    if (fault.kind == FaultKind::handoff) groups.push_back(fault.nodes);
  }
  return groups;
}

Groups groups_now(Stage& stage, const std::vector<NodeId>& catalog) {
  const auto is_silent = [](const Server& server) {
    return server.in_service() && server.serving() == nullptr;
  };
  if (std::ranges::any_of(stage.cluster.servers(), is_silent)) return groups_ever(stage, catalog);
  Groups groups{catalog};
  for (const PlacedReplica& replica : stage.cluster.replicas())
    groups.push_back(replica.view.members);
  for (const Operation& operation : stage.journal.evidence.history) {
    if (const auto* begin = std::get_if<call::BeginHandoff>(&operation.call)) {
      if (!operation.answered()) groups.push_back(begin->to);
    } else if (const auto* create = operation.answered_as<call::Create>()) {
      // The replicas of a stream this new may not be there yet.
      if (operation.completed.time + stage.plan.tuning.link_timeout < stage.world.now()) continue;
      for (const PartitionInfo& partition : create->answer) groups.push_back(partition.replicas);
    }
  }
  return groups;
}

}  // namespace weir::sim
