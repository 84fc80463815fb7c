// The part of `Admin` that reports on the cluster.

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "core/client/admin.h"

namespace weir::client {
namespace {

struct Reports {
  std::set<NodeId> reachable;
  std::map<NodeId, std::vector<std::string>> problems;
  std::multimap<GroupId, NodeId> lost;
  std::map<GroupId, std::map<NodeId, wire::ReplicaReport>> groups;

  /// A deposed leader may not know it yet, so the latest term decides.
  std::optional<NodeId> leader(GroupId group) {
    std::optional<NodeId> found;
    Term latest;
    for (const auto& [node, report] : groups[group]) {
      if (report.term > latest) found.reset();
      latest = std::max(latest, report.term);
      if (report.leader && report.term == latest) found = node;
    }
    return found;
  }

  PartitionInfo info(const wire::PartitionMap& partition, std::uint32_t index) const {
    PartitionInfo found = info_of(partition, index);
    const auto [first, end] = lost.equal_range(partition.route.group);
    for (auto each = first; each != end; ++each) found.lost.push_back(each->second);
    return found;
  }

  LogIndex furthest(GroupId group) {
    LogIndex index;
    for (const auto& [node, report] : groups[group]) index = std::max(index, report.applied);
    return index;
  }

  std::vector<ReplicaStatus> replicas(GroupId group, const std::vector<NodeId>& nodes,
                                      LogIndex front) {
    std::vector<ReplicaStatus> all;
    for (const NodeId node : nodes) {
      ReplicaStatus& replica = all.emplace_back(ReplicaStatus{node, std::nullopt, 0});
      if (const auto report = groups[group].find(node); report != groups[group].end()) {
        replica.lag = front - std::min(front, report->second.applied);
        replica.bytes = report->second.bytes;
      }
    }
    return all;
  }
};

void diagnose(const wire::ClusterMap& map, Reports& reports, ClusterStatus& status) {
  for (const NodeStatus& node : status.nodes) {
    std::ranges::copy(reports.problems[node.id], std::back_inserter(status.problems));
    if (!node.reachable && node.replicas > 0) {
      status.problems.push_back(fmt::format("node {} is down, or out of reach", node.id));
    }
  }
  if (map.short_partitions > 0) {
    status.problems.push_back(fmt::format(
        "partitions with fewer replicas than they are meant to have: {}", map.short_partitions));
  }
  if (status.nodes.size() == 2) {
    status.warnings.emplace_back("a cluster of two stops while either node is away; add a third");
  }
  for (const wire::DestinationMap& destination : map.destinations) {
    if (!destination.left_short) continue;
    status.warnings.push_back(fmt::format(
        "the {0} '{1}' has fewer replicas than the default, only {2}; choose their number with "
        "`weir "
        "{0} update --replicas`",
        to_string(destination.kind), destination.options.name, destination.options.replicas));
  }
}

ClusterStatus join(const routing::Cluster& cluster, Reports& reports) {
  const wire::ClusterMap& map = cluster.map();
  ClusterStatus status{cluster.id().value, reports.leader(map.catalog.route.group), {}, {}};
  for (const wire::NodeMap& node : map.nodes) {
    status.nodes.push_back({node.id, node.address, reports.reachable.contains(node.id), node.zone,
                            node.state, node.replicas});
  }
  for (const wire::DestinationMap& destination : map.destinations) {
    for (std::uint32_t index = 0; index < destination.partitions.size(); ++index) {
      const wire::PartitionMap& partition = destination.partitions[index];
      const GroupId owner = partition.route.group;
      const LogIndex front = reports.furthest(owner);
      PartitionStatus each{
          destination.options.name, reports.info(partition, index), reports.leader(owner), {}, {}};
      each.replicas = reports.replicas(owner, each.info.replicas, front);
      if (partition.handoff) {
        each.targets = reports.replicas(partition.handoff->target, each.info.handoff->to, front);
      }
      status.partitions.push_back(std::move(each));
    }
  }
  status.catalog = reports.info(map.catalog, 0);
  diagnose(map, reports, status);
  status.at_rest = map.at_rest;
  status.settled = map.at_rest && status.problems.empty();
  return status;
}

}  // namespace

void Admin::status(Completion<ClusterStatus> done) {
  const auto reports = std::make_shared<Reports>();
  const auto begun = operations_.begin<void>(
      timeout_, [this, reports, done = std::move(done)](const Result<void>& result) {
        // Nodes that are still silent when the time is up are unreachable.
        if (!result && reports->reachable.empty()) return done(fail(result.error()));
        done(join(cluster_, *reports));
      });
  operations_.await_map(*begun.first, {}, [this, reports, begun] {
    const Operation& operation = *begun.first;
    const Callback answered =
        after_calls(2 * cluster_.map().nodes.size(), [finish = begun.second] { finish({}); });
    for (const wire::NodeMap& node : cluster_.map().nodes) {
      cluster_.fetch_map(
          node.address, CatalogVersion(),
          operation.guard([answered](const Result<wire::MapReply>&) { answered(); }));
      cluster_.call(
          node.address, wire::GetStatus{},
          operation.guard([reports, answered, id = node.id](wire::ResponseBody& response) {
            const auto* report = std::get_if<wire::NodeReport>(&response);
            if (report != nullptr && report->node == id) {
              reports->reachable.insert(id);
              reports->problems[id] = report->problems;
              for (const GroupId group : report->lost) reports->lost.emplace(group, id);
              for (const wire::ReplicaReport& replica : report->replicas) {
                reports->groups[replica.group][id] = replica;
              }
            }
            answered();
          }));
    }
  });
}

}  // namespace weir::client
