#include "sim/run/stage.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "sim/plan/duration.h"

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
  // A link that has died in silence must time out, and then a few elections may be split.
  journal.evidence.failover_bound = plan.tuning.link_timeout + 6 * plan.tuning.election_timeout;
  journal.evidence.link_timeout = plan.tuning.link_timeout;
  for (const Server& server : cluster.servers())
    journal.evidence.nodes.push_back(server.host().name());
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
  if (plan.has_broker()) addresses[std::string(kBrokerName)] = cluster.addresses();
  for (const Deployed::Process& part : rollout.parts.processes) {
    for (std::uint32_t index = 0; index < part.count; ++index) {
      ProgramHost& added = programs.emplace_back(world, journal, part, index, addresses);
      added.host().drive().speed = plan.disk;
      addresses[part.name].push_back(added.address());
    }
  }
  world.idleness().on_leap = [this](Duration span) {
    skipped += span;
    journal.note("sim",
                 fmt::format("has skipped {} of idle time",
                             format_duration(std::chrono::floor<std::chrono::seconds>(span))));
  };
  for (const ClientPlan& client : plan.clients) {
    ClientOptions options = client.options;
    options.servers = cluster.addresses();
    std::ranges::rotate(options.servers,
                        options.servers.begin() + client.rotation % std::max(plan.all_nodes(), 1U));
    clients.emplace_back(world, journal, fmt::format("c{}", clients.size() + 1), options);
  }
}

Failure Stage::endless_loop() {
  return {
      "endless-loop",
      world.scheduler().events() > kMaxEvents
          ? fmt::format("The run had not ended after {} events, in {} of virtual time. Idle time "
                        "is skipped only while nothing sleeps for short spells or writes to a "
                        "disk, and a process's heartbeats use `Clock::deferrable`.",
                        kMaxEvents,
                        format_duration(std::chrono::floor<std::chrono::seconds>(world.now())))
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

std::vector<Machine*> Stage::machines() {
  std::vector<Machine*> all;
  for (Server& server : cluster.servers()) all.push_back(&server);
  for (ProgramHost& program : programs) all.push_back(&program);
  return all;
}

Step Stage::step_here(Aim aim) {
  const auto runs = [](const auto& each) {
    return each.process() != nullptr && each.process()->runs_now();
  };
  Step step{aim};
  for (const Server& server : cluster.servers()) {
    if (runs(server)) step.node = server.id();
  }
  for (ProgramHost& program : programs) {
    if (runs(program)) step.program = &program;
  }
  for (std::uint32_t index = 0; index < clients.size(); ++index) {
    if (runs(clients[index])) step.client = index + 1;
  }
  return step;
}

std::string_view Stage::host_of(const Step& step) {
  if (step.program != nullptr) return step.program->host().name();
  if (step.client != 0) return clients.at(step.client - 1).host().name();
  return step.node != NodeId() ? std::string_view(cluster.server(step.node).host().name()) : "";
}

void Stage::tell_handling(Aim aim, const Message& message) {
  rollout.note_activity();
  Step step = step_here(aim);
  step.subject = header_of(message, kTypeHeader).value_or(message.topic);
  if (message.key) step.key = *message.key;
  if (aim == Aim::handling)
    journal.note_step(host_of(step), header_of(message, kTypeHeader).value_or("a message"));
  take_step(step);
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
