#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "cli/commands.h"

namespace weir::cli {
namespace {

using Change = ChangeNode::Change;

Result<void> decide(const ChangeNode& command, Client& client) {
  if (command.change == Change::add) return client.add_node(command.node, command.address);
  if (command.change == Change::drain) return client.drain_node(command.node);
  return client.remove_node(command.node);
}

std::string_view outcome_of(const ChangeNode& command) {
  if (command.change == Change::add) return command.no_wait ? "added" : "active";
  if (command.change == Change::drain) return command.no_wait ? "draining" : "drained";
  return command.no_wait ? "leaving" : "removed";
}

/// How far the change has come, or nothing once it has taken effect.
std::optional<std::string> still_to_do(const ChangeNode& command, const ClusterStatus& status) {
  const auto node = std::ranges::find(status.nodes, command.node, &NodeStatus::id);
  if (node == status.nodes.end()) {
    if (command.change != Change::add) return std::nullopt;
    return "it is not listed yet";
  }
  if (command.change == Change::add) {
    if (node->state == NodeState::active && node->reachable) return std::nullopt;
    return fmt::format("it has not been heard from; start it at {} with --join", node->address);
  }
  if (command.change == Change::drain && node->state != NodeState::active && node->replicas == 0) {
    return std::nullopt;
  }
  std::uint64_t copied = 0;
  for (const PartitionStatus& partition : status.partitions) {
    for (const ReplicaStatus& target : partition.targets) copied += target.bytes;
  }
  return fmt::format("it has {} replicas left, and {} bytes are in new copies", node->replicas,
                     copied);
}

/// Warns, and returns true, if the remaining nodes are too few for the partitions' replicas.
bool warn_of_too_few_nodes(NodeId leaver, const ClusterStatus& before) {
  const auto staying =
      static_cast<std::size_t>(std::ranges::count_if(before.nodes, [&](const NodeStatus& node) {
        return node.id != leaver && node.state == NodeState::active;
      }));
  const auto loses = [&](const PartitionInfo& partition) {
    return partition.replicas.size() > staying &&
           std::ranges::count(partition.replicas, leaver) > 0;
  };
  std::set<std::string> names;
  for (const PartitionStatus& partition : before.partitions) {
    if (loses(partition.info)) names.insert("'" + partition.stream + "'");
  }
  // A status shows only one namespace, so the catalog's replicas stand in for the other namespaces.
  if (loses(before.catalog)) names.insert("the catalog");
  if (names.empty()) return false;
  print_warning(
      fmt::format("without node {} there are fewer replicas of {}: no partition in any namespace "
                  "can have more than {} until a node is added",
                  leaver.value, fmt::join(names, ", "), staying));
  return true;
}

/// Nodes may be enough in number, and yet lack a state's program.
void warn_of_lost_replicas(NodeId leaver, const ClusterStatus& before, const ClusterStatus& after) {
  std::map<std::pair<std::string, std::uint32_t>, std::size_t> had;
  for (const PartitionStatus& each : before.partitions)
    had[{each.stream, each.info.index}] = each.info.replicas.size();
  std::set<std::string> names;
  for (const PartitionStatus& each : after.partitions) {
    if (each.info.replicas.size() < had[{each.stream, each.info.index}])
      names.insert("'" + each.stream + "'");
  }
  if (names.empty()) return;
  print_warning(
      fmt::format("without node {} there are fewer replicas of {}: no other node could take them",
                  leaver.value, fmt::join(names, ", ")));
}

/// A drain takes longer than any timeout, so this gives up only after a whole timeout in which
/// nothing moved.
Result<ClusterStatus> await_effect(const ChangeNode& command, const Context& context) {
  const Progress progress;
  std::string before;
  auto moved = std::chrono::steady_clock::now();
  auto asked = moved;
  while (true) {
    Result<ClusterStatus> status = context.client.status();
    const std::optional<std::string> left =
        status ? still_to_do(command, *status) : status.error().message;
    if (!left) return status;
    const auto now = std::chrono::steady_clock::now();
    if (status && *left != before) {
      before = *left;
      moved = now;
      progress.show(fmt::format("node {}: {}", command.node.value, *left));
    } else if (now - moved > context.timeout) {
      return fail(
          ErrorCode::unavailable,
          fmt::format("the change to node {} is decided and goes on, but has not taken effect: {}",
                      command.node.value, *left));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    // Only a running node can be admitted, and this node may have started since the last try.
    if (command.change == Change::add && now - asked > std::chrono::seconds(1)) {
      if (Result<void> added = decide(command, context.client); !added) return fail(added.error());
      asked = std::chrono::steady_clock::now();
    }
  }
}

}  // namespace

Result<void> run(const ChangeNode& command, const Context& context) {
  const bool leaves = command.change != Change::add;
  const Result<ClusterStatus> before = leaves ? context.client.status() : ClusterStatus();
  if (!before) return fail(before.error());
  if (Result<void> decided = decide(command, context.client); !decided) return decided;
  const bool warned = leaves && warn_of_too_few_nodes(command.node, *before);
  if (!command.no_wait) {
    const Result<ClusterStatus> after = await_effect(command, context);
    if (!after) return fail(after.error());
    if (leaves && !warned) warn_of_lost_replicas(command.node, *before, *after);
  }
  print(context.format.node_changed(command.node, outcome_of(command)));
  return {};
}

}  // namespace weir::cli
