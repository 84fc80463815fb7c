#include "sim/workloads/absence.h"

#include <fmt/format.h>

#include <algorithm>

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using Nodes = std::vector<NodeId>;

std::size_t count_among(const Nodes& nodes, const Nodes& down) {
  return std::ranges::count_if(nodes, [&](NodeId node) { return std::ranges::count(down, node); });
}

/// The nodes that could take a replica.
std::size_t count_able(const ClusterStatus& status, const Nodes& down) {
  return std::ranges::count_if(status.nodes, [&](const NodeStatus& node) {
    return node.state == NodeState::active && count_among({node.id}, down) == 0;
  });
}

ClusterStatus judged_status(Session& session, const Nodes& down) {
  ClusterStatus status = *persist(session, [&] { return session.status(); });
  for (const NodeStatus& node : status.nodes) {
    if (!status.settled || node.replicas == 0 || count_among({node.id}, down) == 0) continue;
    throw Failure{"liveness", fmt::format("The cluster called itself settled while node {} was "
                                          "down with {} replicas.",
                                          node.id, node.replicas)};
  }
  return status;
}

void check_placement(Session& session, const Nodes& down, std::size_t able) {
  const StreamOptions options{.name = "placed-late", .bindings = {"placed-late"}, .partitions = 4};
  const Result<StreamInfo> made = session.client().create_stream(options);
  if (made) {
    for (const PartitionInfo& partition : made->partitions) {
      if (count_among(partition.replicas, down) == 0 || partition.replicas.size() > able) continue;
      throw Failure{"liveness",
                    "A new partition was placed on a node that was down, though "
                    "enough others were up."};
    }
  }
  for (Result<void> gone = fail(Error()); !gone && gone.error().code != ErrorCode::not_found;) {
    gone = session.client().delete_stream(options.name);
  }
}

}  // namespace

bool start_absence_watch(Stage& stage, const std::vector<NodeId>& down) {
  const Breakage how = stage.plan.left_as;
  if (down.empty() || how == Breakage::stranded || how == Breakage::full) return false;
  stage.administrator(kStateNamespace).start("absence", [&stage, down](Session& session) {
    const std::size_t able = count_able(judged_status(session, down), down);
    if (able < 3) return;
    // Long enough for every node to notice who is down, and to hear from every other node.
    session.sleep(stage.plan.tuning.link_timeout + 1s);
    check_placement(session, down, able);
    const auto could_move = [&](const PartitionInfo& partition) {
      return partition.handoff ||
             (count_among(partition.replicas, down) > 0 && partition.replicas.size() <= able);
    };
    while (stage.plan.replaces_nodes()) {
      const ClusterStatus status = judged_status(session, down);
      if (!could_move(status.catalog) &&
          std::ranges::none_of(status.partitions, could_move, &PartitionStatus::info)) {
        return;
      }
      session.sleep(300ms);
    }
  });
  return true;
}

}  // namespace weir::sim
