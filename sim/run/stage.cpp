#include "sim/run/stage.h"

#include <fmt/format.h>

#include <utility>

namespace weir::sim {

Stage::Stage(const Plan& script, Printer printer)
    : plan(script),
      world(plan.seed),
      journal(world, std::move(printer)),
      cluster(world, journal, plan) {
  world.fabric().speed = plan.network;
  for (const StreamPlan& stream : plan.streams) {
    journal.evidence.streams[{stream.namespace_name, stream.options.name}].options = stream.options;
    administrator(stream.namespace_name);
  }
  for (const StatePlan& state : plan.states)
    journal.evidence.states[state.options.name] = state.options;
  administrator(kStateNamespace);
  for (const ClientPlan& client : plan.clients) {
    ClientOptions options = client.options;
    options.servers = cluster.addresses();
    clients.emplace_back(world, journal, fmt::format("c{}", clients.size() + 1), options);
  }
}

Application& Stage::administrator(const std::string& namespace_name) {
  for (Application& existing : administrators) {
    if (existing.namespace_name() == namespace_name) return existing;
  }
  const ClientOptions options{.servers = cluster.addresses(),
                              .namespace_name = namespace_name,
                              .timeout = std::chrono::seconds(10)};
  return administrators.emplace_back(world, journal,
                                     fmt::format("admin{}", administrators.size() + 1), options);
}

std::vector<Application*> Stage::applications() {
  std::vector<Application*> all;
  for (Application& client : clients) all.push_back(&client);
  for (Application& administrator : administrators) all.push_back(&administrator);
  return all;
}

std::vector<PartitionName> Stage::partitions(const std::string& namespace_name) const {
  std::vector<PartitionName> names;
  for (const auto& [stream, info] : created) {
    if (stream.namespace_name != namespace_name) continue;
    for (std::uint32_t index = 0; index < info.options.partitions; ++index)
      names.push_back({stream, index});
  }
  return names;
}

}  // namespace weir::sim
