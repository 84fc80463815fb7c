#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "tools/weir/commands.h"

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

/// A drain takes longer than any timeout, so this gives up only after a whole timeout in which
/// nothing moved.
Result<void> await_effect(const ChangeNode& command, const Context& context) {
  const Progress progress;
  std::string before;
  auto moved = std::chrono::steady_clock::now();
  while (true) {
    const Result<ClusterStatus> status = context.client.status();
    const std::optional<std::string> left =
        status ? still_to_do(command, *status) : status.error().message;
    if (!left) return {};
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
  }
}

}  // namespace

Result<void> run(const ChangeNode& command, const Context& context) {
  Result<void> done = decide(command, context.client);
  if (done && !command.no_wait) done = await_effect(command, context);
  if (done) print(context.format.node_changed(command.node, outcome_of(command)));
  return done;
}

}  // namespace weir::cli
