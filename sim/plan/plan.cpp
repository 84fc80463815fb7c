#include "sim/plan/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/base/ids.h"
#include "core/node/config.h"
#include "sim/plan/deployed.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

/// Empty if nothing is wrong.
using Complaint = std::string;

Complaint check_nodes(const Plan& plan, const std::vector<NodeId>& nodes) {
  for (const NodeId node : nodes) {
    if (node.value < 1 || node.value > plan.all_nodes()) {
      return fmt::format("there is no node {}; the plan has {}", node, plan.all_nodes());
    }
    if (std::ranges::count(nodes, node) > 1) return fmt::format("node {} is listed twice", node);
  }
  return {};
}

const DestinationPlan* target_of(const Plan& plan, const FaultPlan& fault) {
  for (const DestinationPlan* each : plan.destinations()) {
    if (each->namespace_name == fault.namespace_name && each->options.name == fault.stream) {
      return each;
    }
  }
  return nullptr;
}

/// Zero if there is no such stream, queue or state.
std::uint32_t partitions_of(const Plan& plan, const FaultPlan& fault) {
  if (const DestinationPlan* target = target_of(plan, fault)) return target->options.partitions;
  for (const StatePlan& state : plan.states) {
    if (fault.namespace_name == kStateNamespace && state.options.name == fault.stream) {
      return state.options.partitions;
    }
  }
  if (plan.has(Workload::device) && fault.namespace_name == kStateNamespace &&
      std::ranges::count(kFleetDestinations, fault.stream) > 0) {
    return 1;
  }
  if (plan.has_kafka() && fault.namespace_name == kStateNamespace &&
      std::ranges::count(kKafkaDestinations, fault.stream) > 0) {
    return fault.stream == kKafkaGroups ? 1 : kKafkaPartitions;
  }
  if (plan.has(Workload::http) && fault.namespace_name == kStateNamespace &&
      std::ranges::count(kWebDestinations, fault.stream) > 0) {
    return kWebPartitions;
  }
  const bool has_logs = plan.has_logs() && fault.namespace_name == kStateNamespace;
  return has_logs && std::ranges::count(kLogStreams, fault.stream) > 0 ? 1 : 0;
}

Complaint check_consumer(const Plan& plan, const ConsumerPlan& consumer) {
  if (std::ranges::count(plan.consumers, consumer.name, &ConsumerPlan::name) > 1) {
    return "the name '" + consumer.name + "' is taken";
  }
  if (!plan.has(Workload::track)) return "it needs a 'track' task to run it";
  if (consumer.access != StateUse::none && plan.states.empty()) return "its 'access' needs a state";
  if ((consumer.feed == Feed::query) != (consumer.access == StateUse::query)) {
    return "the feed 'query' and the access 'query' go together";
  }
  return {};
}

Complaint check_receipt_window(Duration window) {
  if (window == Duration() || window >= std::chrono::milliseconds(100)) return {};
  return "its 'receipt_window' must be at least 100ms, or 0s for none";
}

Complaint check_rebind(const Plan& plan, const FaultPlan& fault) {
  if (target_of(plan, fault) == nullptr) {
    return fmt::format("namespace '{}' has no stream or queue '{}'", fault.namespace_name,
                       fault.stream);
  }
  if (fault.edit <= Edit::unbind && fault.filters.size() != 1) return "it needs one filter";
  if (fault.edit == Edit::set_bindings && fault.filters.empty()) return "it needs filters";
  return check_receipt_window(fault.receipt_window);
}

Complaint check_destination(const Plan& plan, const StreamOptions& options) {
  if (options.name.empty()) return "it needs a name";
  if (options.bindings.empty()) return "it needs a binding";
  if (options.replicas > plan.nodes) return "more replicas than nodes";
  return check_receipt_window(options.receipt_window);
}

Complaint check_process(const Plan& plan, const FaultPlan& fault) {
  const auto process = std::ranges::find(plan.processes, fault.process, &ProcessPlan::name);
  if (process == plan.processes.end()) return "the plan has no process '" + fault.process + "'";
  if (!can_hit_process(fault.kind)) return "this kind cannot hit a process";
  if (fault.client != 0 || !fault.nodes.empty() || !fault.stream.empty())
    return "it names both a process and another victim";
  for (const std::uint32_t index : fault.instances) {
    if (index < process->count) continue;
    return fmt::format("there is no instance {}; '{}' has 0 to {}", index, fault.process,
                       process->count - 1);
  }
  return {};
}

Complaint check_victim(const Plan& plan, const FaultPlan& fault) {
  if (fault.hits_cause && fault.aim == Aim::none) return "'hits_cause' needs an 'aim'";
  if (!fault.process.empty()) return check_process(plan, fault);
  if (!fault.instances.empty()) return "'instances' need a 'process'";
  if (plan.has_broker() || hits_service(fault.kind) || fault.client != 0 || fault.hits_cause ||
      fault.kind == FaultKind::client_crash || fault.kind == FaultKind::client_pause) {
    return {};
  }
  return "the plan has no nodes, so it needs a 'process' or a 'client'";
}

Complaint check_brokerless(const Plan& plan) {
  const auto needs_broker = [](const ClientPlan& client) {
    return std::ranges::any_of(
        client.tasks, [](const TaskPlan& task) { return task.workload != Workload::own_client; });
  };
  const bool fits = !plan.processes.empty() && plan.spares == 0 && plan.destinations().empty() &&
                    plan.states.empty() && !plan.secured && plan.backup_at == Duration() &&
                    std::ranges::none_of(plan.clients, needs_broker);
  return fits ? "" : "only a plan that has nothing but processes and their clients may have none";
}

Complaint check_fault(const Plan& plan, const FaultPlan& fault) {
  if (Complaint complaint = check_victim(plan, fault); !complaint.empty()) return complaint;
  if (hits_service(fault.kind) == fault.service.empty()) {
    return fault.service.empty() ? "it needs a service" : "this kind takes no service";
  }
  if (fault.client > plan.clients.size()) {
    return fmt::format("there is no client {}; the plan has {}", fault.client, plan.clients.size());
  }
  if (fault.kind == FaultKind::rebind) return check_rebind(plan, fault);
  const bool hits_client =
      fault.kind == FaultKind::client_crash || fault.kind == FaultKind::client_pause;
  if (hits_client && fault.client == 0 && !(plan.deploys() && is_handlers_step(fault.aim)))
    return "it needs a client";
  const bool slows = fault.kind == FaultKind::delay || fault.kind == FaultKind::slow_disk ||
                     fault.kind == FaultKind::service_delay;
  if (slows && fault.by <= Duration{}) return "it needs a positive 'by'";
  if (fault.kind == FaultKind::membership && fault.nodes.size() != 1) return "it needs one node";
  if (fault.kind == FaultKind::handoff && fault.nodes.empty()) return "it needs nodes to move to";
  if (changes_destination(fault.kind) || fault.hits_leader()) {
    // A name that the plan does not have may be the deployment's.
    const std::uint32_t partitions = partitions_of(plan, fault);
    if (fault.partition >= partitions && (partitions > 0 || !plan.deploys())) {
      return fmt::format("namespace '{}' has no stream '{}' with a partition {}",
                         fault.namespace_name, fault.stream, fault.partition);
    }
  }
  return check_nodes(plan, fault.nodes);
}

}  // namespace

std::uint64_t Plan::steps() const {
  std::uint64_t count =
      faults.size() + left_down.size() + (final_power_cut ? 1 : 0) + (has_closing_writes() ? 1 : 0);
  for (const ClientPlan& client : clients) {
    for (const TaskPlan& task : client.tasks) count += task.rounds;
  }
  return count;
}

bool Plan::has(FaultKind kind) const {
  return std::ranges::find(faults, kind, &FaultPlan::kind) != faults.end();
}

bool Plan::has(Workload workload) const {
  return std::ranges::any_of(clients, [workload](const ClientPlan& client) {
    return std::ranges::count(client.tasks, workload, &TaskPlan::workload) > 0;
  });
}

std::vector<const DestinationPlan*> Plan::destinations() const {
  std::vector<const DestinationPlan*> all;
  for (const QueuePlan& queue : queues) all.push_back(&queue);
  for (const DestinationPlan& stream : streams) all.push_back(&stream);
  return all;
}

bool Plan::deploys() const {
  return !processes.empty() || std::ranges::any_of(clients, [](const ClientPlan& client) {
    return std::ranges::any_of(client.tasks, is_deployed, &TaskPlan::workload);
  });
}

Duration Plan::busy() const {
  Duration left = duration;
  for (const Lull& lull : lulls) left -= lull.lasts;
  return std::max(left, Duration());
}

bool Plan::damages_files() const {
  return std::ranges::any_of(faults, [](const FaultPlan& fault) {
    return fault.process.empty() &&
           (hits_files(fault.kind) || fault.kind == FaultKind::spoiled_write);
  });
}

bool Plan::replaces_nodes() const {
  return tuning.replace_after < std::max(node::Tuning().replace_after, 2 * duration);
}

bool Plan::reshapes_cluster() const {
  return has(FaultKind::membership) || has(FaultKind::wipe) || has(FaultKind::rollback) ||
         has(FaultKind::changed_memory) || damages_files() || replaces_nodes();
}

Result<void> validate(const Plan& plan) {
  const auto refuse = [](std::string_view where, const Complaint& what) {
    return fail(ErrorCode::invalid_argument, fmt::format("{}: {}", where, what));
  };
  if (const auto valid = node::validate({.tuning = plan.tuning}); !valid) {
    return refuse("tuning", valid.error().message);
  }
  if (const Complaint complaint = plan.has_broker() ? "" : check_brokerless(plan);
      !complaint.empty()) {
    return refuse("nodes", complaint);
  }
  if (!std::ranges::is_sorted(plan.lulls, {}, &Lull::at)) {
    return refuse("lulls", "they must be in the order of time");
  }
  if (plan.disk.sector_bytes != 512 && plan.disk.sector_bytes != 4096) {
    return refuse("disk", "a sector has 512 or 4096 bytes");
  }
  if (plan.all_nodes() > Plan::kMaxNodes) {
    return refuse("spares", fmt::format("a plan has at most {} nodes in all", Plan::kMaxNodes));
  }
  if (plan.zones.size() > plan.all_nodes()) return refuse("zones", "more zones than nodes");
  if (plan.topics.empty() && !plan.destinations().empty()) {
    return refuse("topics", "at least one is needed");
  }
  std::set<std::pair<std::string, std::string>> names;
  std::size_t queues = 0;
  std::size_t streams = 0;
  for (const DestinationPlan* each : plan.destinations()) {
    const std::string where =
        each->queue ? fmt::format("queues[{}]", queues++) : fmt::format("streams[{}]", streams++);
    const Complaint complaint = check_destination(plan, each->options);
    if (!complaint.empty()) return refuse(where, complaint);
    if (!names.emplace(each->namespace_name, each->options.name).second) {
      return refuse(where, "the name '" + each->options.name + "' is taken");
    }
  }
  for (std::size_t index = 0; index < plan.clients.size(); ++index) {
    for (const TaskPlan& task : plan.clients[index].tasks) {
      const std::string where = fmt::format("clients[{}]", index);
      if (task.workload == Workload::subscribe && task.filters.empty()) {
        return refuse(where, "a subscriber needs filters");
      }
      const bool tracks = task.workload >= Workload::track && task.workload <= Workload::oversee;
      if ((tracks || task.workload >= Workload::device) &&
          plan.clients[index].options.namespace_name != kStateNamespace) {
        return refuse(where, fmt::format("'{}' works only in the namespace '{}'",
                                         name(task.workload), std::string_view(kStateNamespace)));
      }
    }
  }
  for (std::size_t index = 0; index < plan.states.size(); ++index) {
    const StateOptions& options = plan.states[index].options;
    const std::string where = fmt::format("states[{}]", index);
    if (options.replicas > plan.nodes) return refuse(where, "more replicas than nodes");
    const Complaint complaint = check_receipt_window(options.receipt_window);
    if (!complaint.empty()) return refuse(where, complaint);
    if (!names.emplace(kStateNamespace, options.name).second) {
      return refuse(where, "the name '" + options.name + "' is taken");
    }
  }
  for (std::size_t index = 0; index < plan.consumers.size(); ++index) {
    const Complaint complaint = check_consumer(plan, plan.consumers[index]);
    if (!complaint.empty()) return refuse(fmt::format("consumers[{}]", index), complaint);
  }
  for (std::size_t index = 0; index < plan.faults.size(); ++index) {
    const Complaint complaint = check_fault(plan, plan.faults[index]);
    if (!complaint.empty()) return refuse(fmt::format("faults[{}]", index), complaint);
  }
  if (const Complaint complaint = check_nodes(plan, plan.backup_nodes); !complaint.empty()) {
    return refuse("backup_nodes", complaint);
  }
  const Complaint complaint = check_nodes(plan, plan.left_down);
  if (!complaint.empty()) return refuse("left_down", complaint);
  return plan.deploy ? validate(plan, outline(plan.deploy)) : Result<void>();
}

std::string host_of(const std::string& process, std::uint32_t index) {
  return fmt::format("{}-{}", process, index);
}

std::string describe(const FaultPlan& fault) {
  std::string line(name(fault.kind));
  if (fault.kind == FaultKind::partition) line += fmt::format(" ({})", name(fault.shape));
  if (fault.kind == FaultKind::membership) line += fmt::format(" ({})", name(fault.change));
  if (hits_files(fault.kind) && fault.process.empty())
    line += fmt::format(" ({})", name(fault.files));
  if (fault.kind == FaultKind::disk_full) line += fmt::format(" free_bytes={}", fault.free_bytes);
  if (fault.kind == FaultKind::rebind) {
    line += fmt::format(" ({}) of {}/{}", name(fault.edit), fault.namespace_name, fault.stream);
    for (const std::string& filter : fault.filters) line += " " + filter;
    if (fault.edit == Edit::set_receipts) {
      line += fmt::format(" receipt_window={} receipt_capacity={}",
                          format_duration(fault.receipt_window), fault.receipt_capacity);
    }
  } else if (!fault.stream.empty()) {
    line += fmt::format(" of {}{}/{}/{}", fault.hits_leader() ? "the leader of " : "",
                        fault.namespace_name, fault.stream, fault.partition);
  }
  if (!fault.process.empty()) {
    std::vector<std::string> hosts;
    for (const std::uint32_t index : fault.instances)
      hosts.push_back(host_of(fault.process, index));
    line +=
        hosts.empty() ? " of one " + fault.process : fmt::format(" of {}", fmt::join(hosts, ", "));
  }
  if (!fault.service.empty()) line += " of " + fault.service;
  if (fault.client != 0) {
    line += fmt::format(" client={}", fault.client);
  } else if (!fault.nodes.empty()) {
    line += fmt::format(" nodes={}", fmt::join(fault.nodes, ","));
  }
  if (fault.hits_controller) line += " of the controller";
  if (fault.by != Duration{}) line += " by=" + format_duration(fault.by);
  if (fault.drift_ppm != 0) line += fmt::format(" drift_ppm={}", fault.drift_ppm);
  if (fault.keep_percent != 0) line += fmt::format(" keep_percent={}", fault.keep_percent);
  if (fault.lasts != Duration{}) line += " lasts=" + format_duration(fault.lasts);
  if (fault.aim != Aim::none) line += fmt::format(" aim={}", name(fault.aim));
  if (!fault.subject.empty()) line += " of " + fault.subject;
  if (!fault.key.empty()) line += fmt::format(" '{}'", fault.key);
  if (fault.on_catalog) line += " of the catalog";
  return line;
}

}  // namespace weir::sim
