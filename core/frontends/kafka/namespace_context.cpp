#include "core/frontends/kafka/namespace_context.h"

#include <algorithm>
#include <utility>

#include "core/routing/topics.h"

namespace weir::kafka {

bool is_topic_name(std::string_view name) {
  constexpr std::size_t kLongest = 249;
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '_' || c == '-';
  };
  return !name.empty() && name.size() <= kLongest && name != "." && name != ".." &&
         std::ranges::all_of(name, allowed);
}

std::string topic_of(std::string name) {
  std::ranges::replace(name, '.', '/');
  return name;
}

std::string host_in(std::string_view address) {
  std::string_view host = address.substr(0, address.rfind(':'));
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return std::string(host);
}

NamespaceContext::NamespaceContext(ServerContext& server_context, const std::string& name,
                                   const Callback& on_map)
    : agent(server_context.gateway, {name, server_context.config.timeout},
            [this, on_map] {
              produce_path.on_map();
              coordinator.on_map();
              on_map();
            }),
      high_watermarks(agent.operations, server_context.config.patience()),
      produce_path(server_context.environment, agent.cluster, agent.operations),
      coordinator(server_context.environment, agent, server_context.config.timeout),
      group_lags(agent.cluster, agent.operations, server_context.config.patience()),
      server_context_(server_context) {}

bool NamespaceContext::catch_up() {
  if (map().version >= server_context_.gateway.version()) return true;
  if (!std::exchange(asking_, true)) {
    agent.cluster.fetch_map(frontends::Gateway::kOwnNode, CatalogVersion(),
                            [this](const Result<wire::MapReply>&) { asking_ = false; });
  }
  return false;
}

Checked<const wire::DestinationMap*> NamespaceContext::find(const std::string& name,
                                                            std::int32_t partition) const {
  if (!is_topic_name(name)) {
    return refuse(Status::invalid_topic,
                  "a topic's name has 1 to 249 letters, digits, dots, underscores and hyphens, and "
                  "is not . or ..");
  }
  const auto* stream = agent.cluster.find(wire::DestinationKind::stream, name);
  if (stream != nullptr && partition >= 0 && std::cmp_less(partition, stream->partitions.size()))
    return stream;
  const Error why =
      stream != nullptr
          ? routing::no_such_partition(name, partition, stream->partitions.size())
          : routing::no_such_destination(wire::DestinationKind::stream, map().namespace_name, name);
  return refuse(Status::unknown_topic_or_partition, why.message);
}

const std::string* NamespaceContext::name_of(TopicId id) {
  if (std::exchange(named_, map().bindings) != map().bindings) {
    names_.clear();
    for (const wire::DestinationMap& each : map().destinations) {
      if (find(each.options.name)) names_[each.created] = each.options.name;
    }
  }
  const auto found = names_.find(CatalogVersion(id.created));
  return id.cluster == agent.cluster.id().value && found != names_.end() ? &found->second : nullptr;
}

bool NamespaceContext::is_cut_off() const {
  const auto hears = std::bind_front(&frontends::Gateway::hears, &server_context_.gateway);
  const std::vector<NodeId>& voters = map().catalog.members;
  return 2 * std::ranges::count_if(voters, hears) <= std::ssize(voters);
}

bool NamespaceContext::lists_groups() const {
  const frontends::Gateway& gateway = server_context_.gateway;
  return agent.cluster.find(wire::DestinationKind::groups, wire::kGroupsName) != nullptr &&
         std::ranges::none_of(map().nodes, [&gateway](const wire::NodeMap& node) {
           return node.id < gateway.self() && !node.kafka.empty() && gateway.hears(node.id);
         });
}

NodeId NamespaceContext::leader_of(const wire::PartitionMap& partition) const {
  const frontends::Gateway& gateway = server_context_.gateway;
  const auto speaks = [this](NodeId id) {
    const auto node = std::ranges::find(map().nodes, id, &wire::NodeMap::id);
    return node != map().nodes.end() && !node->kafka.empty();
  };
  if (const NodeId leader = gateway.leader_of(partition.route.group);
      speaks(leader) && gateway.hears(leader))
    return leader;
  // If this node cannot reach most of the members, this node is probably the one that is cut off.
  const std::vector<NodeId>& members = partition.members;
  const bool most =
      2 * std::ranges::count_if(members, [&](NodeId id) { return gateway.hears(id); }) >
      std::ssize(members);
  const auto found = std::ranges::find_if(
      members, [&](NodeId id) { return speaks(id) && gateway.hears(id) == most; });
  return found != members.end() ? *found : gateway.self();
}

}  // namespace weir::kafka
