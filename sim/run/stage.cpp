#include "sim/run/stage.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace weir::sim {

Stage::Stage(const Plan& script, Printer printer, Deployed deployed)
    : plan(script),
      world(plan.salt == 0 ? plan.seed : mix(plan.seed, plan.salt)),
      journal(world, std::move(printer)),
      rollout(std::move(deployed)),
      cluster(world, journal, plan, rollout.programs()) {
  world.fabric().speed = plan.network;
  // A node gives up on a peer after two link timeouts, and a client on a node within six seconds.
  journal.recovery_time = 2 * plan.tuning.link_timeout + std::chrono::seconds(6);
  journal.evidence.safety_only = plan.safety_only;
  if (plan.safety_only) journal.evidence.fault_windows.push_back({{}, Duration::max() / 2});
  journal.evidence.max_subscription_bytes = plan.limits.max_subscription_bytes;
  for (const DestinationPlan* each : plan.destinations()) {
    journal.evidence.destinations[{each->namespace_name, each->options.name}];
    administrator(each->namespace_name);
  }
  for (const StatePlan& state : plan.states)
    journal.evidence.states[state.options.name] = state.options;
  for (const ConsumerPlan& consumer : plan.consumers)
    journal.evidence.tracking.consumers[consumer.name] = {consumer.feed, consumer.single_tracker};
  administrator(kStateNamespace);
  for (const ClientPlan& client : plan.clients) {
    ClientOptions options = client.options;
    options.servers = cluster.addresses();
    std::ranges::rotate(options.servers,
                        options.servers.begin() + client.rotation % plan.all_nodes());
    clients.emplace_back(world, journal, fmt::format("c{}", clients.size() + 1), options);
  }
}

Failure Stage::endless_loop() {
  return {"endless-loop",
          world.scheduler().events() > kMaxEvents
              ? fmt::format("The run had not ended after {} events.", kMaxEvents)
              : fmt::format("Time stood still for {} events.", kMaxEventsAtOneTime)};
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
  for (const auto& [stream, live] : created) {
    if (stream.namespace_name != namespace_name || live.plan->queue) continue;
    for (const PartitionInfo& partition : live.partitions)
      names.push_back({stream, partition.index});
  }
  return names;
}

std::vector<StreamName> Stage::queues(const std::string& namespace_name) const {
  std::vector<StreamName> names;
  for (const auto& [queue, live] : created) {
    if (queue.namespace_name == namespace_name && live.plan->queue) names.push_back(queue);
  }
  return names;
}

}  // namespace weir::sim
