#include "sim/run/ending.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/node/disk/verify.h"

namespace weir::sim {
namespace {

bool is_at_rest(const PartitionInfo& partition) {
  return !partition.handoff && partition.lost.empty();
}

/// Whether nobody has chosen their number, or their nodes.
bool has_default_replicas(const Plan& plan, const std::string& name) {
  const auto chosen = [&name](const auto& options) {
    return options.name == name && options.replicas != 0;
  };
  return !plan.deploys() && std::ranges::none_of(plan.states, chosen, &StatePlan::options) &&
         std::ranges::none_of(plan.destinations(), chosen, &DestinationPlan::options) &&
         std::ranges::count(plan.faults, name, &FaultPlan::stream) == 0;
}

bool is_at_rest(Stage& stage, const ClusterStatus& status) {
  const auto active = static_cast<std::size_t>(
      std::ranges::count(status.nodes, NodeState::active, &NodeStatus::state));
  for (const Server& server : stage.cluster.servers()) {
    const auto listed = std::ranges::find(status.nodes, server.id(), &NodeStatus::id);
    if (listed == status.nodes.end()) {
      if (server.in_service()) return false;
      continue;
    }
    const bool emptied = listed->state == NodeState::draining && listed->replicas == 0;
    if (!listed->reachable || (listed->state != NodeState::active && !emptied)) return false;
  }
  // With too few nodes left, partitions lack replicas for good.
  const bool shrunk = std::ranges::any_of(stage.cluster.servers(), &Server::leaving) ||
                      active < status.nodes.size();
  const bool only_short = status.problems.size() == 1 &&
                          status.problems.front().starts_with("partitions with fewer replicas");
  const auto has_grown = [&](const PartitionStatus& one) {
    return !has_default_replicas(stage.plan, one.stream) ||
           one.info.replicas.size() >= std::min<std::size_t>(active, 3);
  };
  return (status.settled || (status.at_rest && shrunk && only_short)) &&
         std::ranges::all_of(status.partitions, has_grown) && is_at_rest(status.catalog) &&
         std::ranges::all_of(status.partitions,
                             [](const PartitionStatus& one) { return is_at_rest(one.info); });
}

}  // namespace

std::vector<std::string> unsettled(Stage& stage, std::map<GroupId, LogIndex>& goals) {
  const std::vector<PlacedReplica> replicas = stage.cluster.replicas();
  std::map<GroupId, LogIndex> furthest;
  std::map<PartitionId, GroupId> owners;
  for (const auto& [node, view] : replicas) {
    furthest[view.group] = std::max(furthest[view.group], view.applied);
    owners[view.partition] = std::max(owners[view.partition], view.group);
  }
  goals.merge(furthest);
  std::vector<std::string> open = stage.damage.unrepaired();
  for (const Server& server : stage.cluster.servers()) {
    if (server.in_service() && (server.serving() == nullptr || !server.knows_cluster())) {
      open.push_back(fmt::format("n{} is not ready, or in no cluster", server.id()));
    }
  }
  for (const auto& [node, view] : replicas) {
    const auto group_of = [](const PlacedReplica& other) { return other.view.group; };
    const auto present = std::ranges::count(replicas, view.group, group_of);
    if (view.group != owners[view.partition] || view.applied < goals[view.group] ||
        present != std::ssize(view.members)) {
      open.push_back(fmt::format(
          "n{} has partition={} (group {}) at index {} of {}; {} of its {} members are there", node,
          view.partition, view.group, view.applied, goals[view.group], present,
          view.members.size()));
    }
  }
  return open;
}

void start_status_watch(Stage& stage, Application& client) {
  client.start("status", [&stage](Session& session) {
    for (;;) {
      const Result<ClusterStatus> status = session.status();
      if (status && is_at_rest(stage, *status)) return;
      session.sleep(std::chrono::milliseconds(300));
    }
  });
}

void verify_directories(Stage& stage) {
  for (Server& server : stage.cluster.servers()) server.crash();
  for (Server& server : stage.cluster.servers()) {
    if (!server.in_service()) continue;
    Process& process = server.host().spawn();
    auto& verdict = process.make<std::optional<node::Verdict>>();
    process.make<std::shared_ptr<void>>(
        node::verify(process.disk(), [&verdict](const node::Verdict& given) { verdict = given; }));
    stage.run_until([&] { return verdict.has_value(); }, std::chrono::hours(1));
    if (verdict.value().problems.empty()) continue;
    throw Failure{"durability", fmt::format("After all repairs, node {} does not verify: {}",
                                            server.id(), verdict->problems.front().message)};
  }
}

Duration liveness_bound(const Plan& plan) {
  using namespace std::chrono_literals;
  // Tasks get as long again to catch up, and the last round may run into the client's timeout.
  Duration last_round{};
  for (const ClientPlan& client : plan.clients) {
    for (const TaskPlan& task : client.tasks) {
      last_round = std::max(last_round, task.start + 3 * task.rest + client.options.timeout);
    }
  }
  return 30s + 40 * plan.tuning.election_timeout + plan.busy() + last_round;
}

Duration timers_of(const Plan& plan) {
  // A partition at its receipt capacity refuses new ids for a window. No run fills a large one.
  constexpr std::uint32_t kLargeCapacity = 100'000;
  Duration full_table{};
  const auto allow_for = [&](const auto& options) {
    if (options.receipt_capacity != 0 && options.receipt_capacity < kLargeCapacity) {
      full_table = std::max(full_table, options.receipt_window);
    }
  };
  // Deliveries time out, and messages age.
  Duration timers{};
  for (const DestinationPlan* each : plan.destinations()) {
    allow_for(each->options);
    timers = std::max(timers, each->queue ? each->queue->ack_timeout : 2 * each->options.retention);
  }
  for (const FaultPlan& fault : plan.faults) {
    allow_for(fault);
    if (fault.edit != Edit::set_limits) continue;
    timers = std::max({timers, fault.rules.ack_timeout, 2 * fault.retention});
  }
  if (plan.replaces_nodes() && !plan.left_down.empty()) timers += plan.tuning.replace_after;
  Duration upgrade{};
  for (const StatePlan& state : plan.states) {
    allow_for(state.options);
    upgrade = std::max(upgrade, state.upgrade_at + state.retire_after - plan.duration);
  }
  return upgrade + full_table + timers;
}

Duration scrub_time(Stage& stage) {
  const node::Tuning& tuning = stage.plan.tuning;
  std::uint64_t most = 0;
  for (const Server& server : stage.cluster.servers()) {
    std::uint64_t chunks = 0;
    for (const FileInfo& file : server.host().drive().list()) {
      if (file.name.starts_with("group-")) chunks += file.size / tuning.transfer_chunk_bytes + 1;
    }
    most = std::max(most, chunks);
  }
  // The damage may lie just behind a pass that is under way.
  return tuning.scrub_interval + 2 * static_cast<std::int64_t>(most) * tuning.tick;
}

}  // namespace weir::sim
