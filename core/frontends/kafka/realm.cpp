#include "core/frontends/kafka/realm.h"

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

Realm::Realm(House& house, const std::string& name, const Callback& on_map)
    : agent(house.gateway, {name, house.config.timeout},
            [this, on_map] {
              intake.on_map();
              coordinator.on_map();
              on_map();
            }),
      horizons(house.environment.clock, agent.operations, house.config.patience()),
      intake(house.environment, agent.cluster),
      coordinator(house.environment, agent, house.config.timeout),
      house_(house) {}

bool Realm::catch_up() {
  if (map().version >= house_.gateway.version()) return true;
  if (!std::exchange(asking_, true)) {
    agent.cluster.fetch_map(frontends::Gateway::kOwnNode, CatalogVersion(),
                            [this](const Result<wire::MapReply>&) { asking_ = false; });
  }
  return false;
}

Checked<const wire::DestinationMap*> Realm::find(const std::string& name) const {
  if (!is_topic_name(name)) {
    return refuse(Status::invalid_topic,
                  "a topic's name has 1 to 249 letters, digits, dots, underscores and hyphens");
  }
  if (const auto* stream = agent.cluster.find(wire::DestinationKind::stream, name)) return stream;
  return refuse(
      Status::unknown_topic_or_partition,
      routing::no_such_destination(wire::DestinationKind::stream, map().namespace_name, name)
          .message);
}

Checked<const wire::DestinationMap*> Realm::find(const std::string& name,
                                                 std::int32_t partition) const {
  Checked<const wire::DestinationMap*> stream = find(name);
  if (!stream || (partition >= 0 && std::cmp_less(partition, (*stream)->partitions.size())))
    return stream;
  return refuse(Status::unknown_topic_or_partition,
                routing::no_such_partition(name, partition, (*stream)->partitions.size()).message);
}

NodeId Realm::leader_of(const wire::PartitionMap& partition) const {
  const frontends::Gateway& gateway = house_.gateway;
  const auto speaks = [this](NodeId id) {
    const auto node = std::ranges::find(map().nodes, id, &wire::NodeMap::id);
    return node != map().nodes.end() && !node->kafka.empty();
  };
  if (const NodeId leader = gateway.leader_of(partition.route.group);
      speaks(leader) && gateway.hears(leader))
    return leader;
  // If most members are out of this node's reach, it is likelier to be cut off than they are.
  const std::vector<NodeId>& members = partition.members;
  const bool most =
      2 * std::ranges::count_if(members, [&](NodeId id) { return gateway.hears(id); }) >
      std::ssize(members);
  const auto found = std::ranges::find_if(
      members, [&](NodeId id) { return speaks(id) && gateway.hears(id) == most; });
  return found != members.end() ? *found : gateway.self();
}

bool Realm::redirects(const wire::PartitionMap& partition) const {
  const NodeId self = house_.gateway.self();
  return std::ranges::count(partition.members, self) == 0 && leader_of(partition) != self;
}

}  // namespace weir::kafka
