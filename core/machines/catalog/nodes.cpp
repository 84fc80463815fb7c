#include <fmt/core.h>

#include <algorithm>

#include "core/machines/catalog/changes.h"
#include "core/routing/topics.h"

namespace weir::catalog {
namespace {

/// Removed nodes are remembered for good, so they count against a limit too.
constexpr std::size_t kMaxRemovedNodes = 65'536;

Result<void> check_newcomer(const Catalog& catalog, NodeId node) {
  if (node == NodeId()) return fail(ErrorCode::invalid_argument, "a node's id must be at least 1");
  if (std::ranges::binary_search(catalog.removed, node)) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("node {} was removed, and an id is never used again", node));
  }
  if (catalog.nodes.size() >= wire::kMaxNodes || catalog.removed.size() >= kMaxRemovedNodes) {
    return fail(ErrorCode::too_large,
                fmt::format("a cluster has at most {} nodes, and {} removed ones", wire::kMaxNodes,
                            kMaxRemovedNodes));
  }
  return {};
}

Result<void> check_spare(const Catalog& catalog, NodeId leaver) {
  const auto others = [&](const Destination* destination) {
    return catalog.hosts(destination) - (catalog.nodes.at(leaver).can_host(destination) ? 1U : 0U);
  };
  if (others(nullptr) == 0) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("node {} is the last active one; add a node first", leaver));
  }
  for (const auto& [name, destination] : catalog.destinations) {
    if (others(&destination) > 0) continue;
    return fail(
        ErrorCode::invalid_argument,
        fmt::format(
            "no other active node runs the program of '{}' in the namespace '{}'; add one first",
            name.name, name.namespace_name));
  }
  return {};
}

}  // namespace

Error no_such_node(NodeId node) {
  return {ErrorCode::not_found, fmt::format("the cluster has no node {}", node)};
}

Result<void> change(Catalog& catalog, const wire::AddNode& command) {
  if (Result<void> valid = routing::check_name("address", command.address); !valid) return valid;
  for (const auto& [id, node] : catalog.nodes) {
    if (id == command.node || node.profile.address != command.address) continue;
    return fail(ErrorCode::already_exists, fmt::format("{} is node {}", command.address, id));
  }
  const auto known = catalog.nodes.find(command.node);
  if (known == catalog.nodes.end()) {
    if (Result<void> valid = check_newcomer(catalog, command.node); !valid) return valid;
    catalog.nodes[command.node] = {{{command.node, Incarnation()}, command.address},
                                   NodeState::joining};
  } else if (Node& node = known->second; node.profile.member.incarnation == Incarnation()) {
    node = {{node.profile.member, command.address}, NodeState::joining};
  } else if (node.state != NodeState::active) {
    node.state = NodeState::active;
    catalog.rebalancing = true;
    grow_defaults(catalog);
  } else if (catalog.absent) {
    catalog.rebalancing = true;
  }
  return {};
}

Result<void> change(Catalog& catalog, const wire::DrainNode& command) {
  const auto node = catalog.nodes.find(command.node);
  if (node == catalog.nodes.end()) return fail(no_such_node(command.node));
  NodeState& state = node->second.state;
  if (state == NodeState::active) {
    if (Result<void> spare = check_spare(catalog, command.node); !spare) return spare;
  }
  if (state != NodeState::leaving) {
    state = command.then_remove ? NodeState::leaving : NodeState::draining;
  }
  return {};
}

bool would_enrol(const Catalog& catalog, const wire::NodeProfile& profile) {
  if (profile.member.incarnation == Incarnation()) return false;
  const auto known = catalog.nodes.find(profile.member.node);
  if (known == catalog.nodes.end()) return check_newcomer(catalog, profile.member.node).has_value();
  return known->second.profile != profile && known->second.former != profile.member.incarnation;
}

void enrol(Catalog& catalog, const wire::NodeProfile& profile) {
  Node& node =
      catalog.nodes.try_emplace(profile.member.node, Node{{}, NodeState::joining}).first->second;
  if (node.profile.member != profile.member) node.former = node.profile.member.incarnation;
  node.profile = profile;
  if (node.state == NodeState::joining) {
    node.state = NodeState::active;
    catalog.rebalancing = true;
  }
  grow_defaults(catalog);
}

bool can_forget(const Catalog& catalog, NodeId node) {
  const auto known = catalog.nodes.find(node);
  return known != catalog.nodes.end() && known->second.state == NodeState::leaving &&
         std::ranges::none_of(assignments(catalog), [node](const auto& group) {
           const std::vector<Member>& members = group.second.placement->members;
           return std::ranges::find(members, node, &Member::node) != members.end();
         });
}

}  // namespace weir::catalog
