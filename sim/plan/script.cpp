#include "sim/plan/script.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace weir::sim {
namespace {

constexpr std::array kAimsOfCues{Aim::none, Aim::handling, Aim::handled, Aim::outside_call,
                                 Aim::mark};

/// Empty if nothing is wrong.
std::string check_instance(const DirectedFault& fault, const Deployed& deployed) {
  const Victim& victim = fault.victim;
  std::optional<std::uint32_t> count;
  bool fits = false;
  for (const Part& part : parts_of(deployed)) {
    if (part.name != victim.name || !part.instances) continue;
    count = part.instances->lowest;
    fits = can_hit_client(fault.kind);
  }
  for (const Deployed::Process& process : deployed.processes) {
    if (process.name != victim.name) continue;
    count = process.count;
    fits = can_hit_process(fault.kind);
  }
  if (!count) return "there is no process, application, worker or device '" + victim.name + "'";
  if (!fits) return fmt::format("{} cannot hit '{}'", name(fault.kind), victim.name);
  if (victim.number.value_or(0) < *count) return {};
  return fmt::format("'{}' is only sure to have the instances 0 to {}", victim.name, *count - 1);
}

std::string check_directed(const DirectedFault& fault, const Scenario& scenario,
                           const Deployed& deployed) {
  using enum Victim::Kind;
  const Victim& victim = fault.victim;
  const auto has_fake = [&](const std::string& name) {
    return std::ranges::count(deployed.services, name) > 0;
  };
  if (fault.when.step == Cue::Step::outside_call && !has_fake(fault.when.subject))
    return "there is no fake '" + fault.when.subject + "'";
  if (fault.kind == FaultKind::membership || fault.kind == FaultKind::rebind)
    return fmt::format("{} cannot be directed", name(fault.kind));
  if (hits_service(fault.kind) != (victim.kind == fake))
    return "the faults of services, and only they, need `fake_named`";
  if (changes_destination(fault.kind) && victim.kind != leader)
    return fmt::format("{} needs `leader_of`, which names the partition", name(fault.kind));
  if (fault.lasts < Duration() || fault.when.lag < Duration())
    return "its times must not be negative";
  if (victim.kind == fake)
    return has_fake(victim.name) ? "" : "there is no fake '" + victim.name + "'";
  if (victim.kind == instance) return check_instance(fault, deployed);
  if (victim.kind == cause)
    return fault.when.step == Cue::Step::time ? "a fault at a time needs a victim" : "";
  if (!deployed.needs_broker()) return "the scenario has no broker";
  if (fault.kind == FaultKind::client_crash || fault.kind == FaultKind::client_pause)
    return fmt::format("{} cannot hit a node", name(fault.kind));
  if (victim.kind == leader) {
    const auto is_it = [&](const Movable& each) {
      return each.name == victim.name && victim.number.value_or(0) < each.partitions;
    };
    if (std::ranges::any_of(movables_of(deployed), is_it)) return {};
    return fmt::format("there is no '{}' with a partition {}", victim.name,
                       victim.number.value_or(0));
  }
  const std::uint32_t fewest = std::ranges::min(scenario.nodes);
  if (victim.number.value_or(1) >= 1 && victim.number.value_or(1) <= fewest) return {};
  return fmt::format("only the nodes 1 to {} are in every run; set `nodes`", fewest);
}

FaultPlan without_victim(const DirectedFault& directed) {
  const Cue& cue = directed.when;
  FaultPlan fault{.kind = directed.kind,
                  .lasts = directed.lasts,
                  .aim = kAimsOfCues.at(static_cast<std::size_t>(cue.step)),
                  .skip = cue.skip,
                  .subject = cue.subject,
                  .key = cue.key};
  (fault.aim == Aim::none ? fault.at : fault.lag) = cue.lag;
  using enum FaultKind;
  if (fault.kind == delay || fault.kind == slow_disk || fault.kind == service_delay ||
      fault.kind == clock_jump) {
    fault.by = directed.by;
  }
  if (fault.kind == clock_drift) fault.drift_ppm = directed.drift_ppm;
  return fault;
}

/// The one that the victim names, or all from `first` on.
std::vector<std::uint32_t> numbers_of(const Victim& victim, std::uint32_t first,
                                      std::uint32_t count) {
  std::vector<std::uint32_t> numbers;
  for (std::uint32_t number = first; number < first + count; ++number) {
    if (victim.number.value_or(number) == number) numbers.push_back(number);
  }
  return numbers;
}

void add_for_instances(FaultPlan fault, const Victim& victim, Plan& plan) {
  const auto process = std::ranges::find(plan.processes, victim.name, &ProcessPlan::name);
  if (process != plan.processes.end()) {
    fault.process = victim.name;
    fault.instances = numbers_of(victim, 0, process->count);
    return plan.faults.push_back(std::move(fault));
  }
  std::uint32_t index = 0;
  for (fault.client = 1; fault.client <= plan.clients.size(); ++fault.client) {
    const TaskPlan& task = plan.clients[fault.client - 1].tasks.front();
    if (task.name != victim.name || task.workload == Workload::custom ||
        task.workload == Workload::own_client) {
      continue;
    }
    if (victim.number.value_or(index) == index) plan.faults.push_back(fault);
    ++index;
  }
}

}  // namespace

Result<void> check_script(const Scenario& scenario, const Deployed& deployed) {
  for (std::size_t index = 0; index < scenario.script.size(); ++index) {
    const std::string complaint = check_directed(scenario.script[index], scenario, deployed);
    if (complaint.empty()) continue;
    return fail(ErrorCode::invalid_argument, fmt::format("script[{}]: {}", index, complaint));
  }
  return {};
}

void add_script(const std::vector<DirectedFault>& script, Plan& plan) {
  plan.directed = !script.empty();
  std::uint32_t salt = 0;
  for (const DirectedFault& directed : script) {
    FaultPlan fault = without_victim(directed);
    fault.salt = ++salt;
    const Victim& victim = directed.victim;
    if (victim.kind == Victim::Kind::instance) {
      add_for_instances(std::move(fault), victim, plan);
      continue;
    }
    fault.hits_cause = victim.kind == Victim::Kind::cause;
    if (victim.kind == Victim::Kind::fake) fault.service = victim.name;
    if (victim.kind == Victim::Kind::leader) {
      fault.namespace_name = kStateNamespace;
      fault.stream = victim.name;
      fault.partition = victim.number.value_or(0);
    }
    if (victim.kind == Victim::Kind::node) {
      for (const std::uint32_t node : numbers_of(victim, 1, plan.nodes))
        fault.nodes.emplace_back(node);
    }
    // A handoff goes to the last nodes, since a new partition is mostly on the first.
    for (std::uint32_t node = plan.nodes;
         fault.kind == FaultKind::handoff && node > 0 && fault.nodes.size() < 3; --node) {
      fault.nodes.emplace_back(node);
    }
    plan.faults.push_back(std::move(fault));
  }
}

}  // namespace weir::sim
