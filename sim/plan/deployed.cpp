#include "sim/plan/deployed.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <set>
#include <utility>

#include "sim/plan/schema.h"
#include "sim/plan/script.h"

namespace weir::sim {
namespace {

constexpr std::uint32_t kMaxInstances = schema::kMostInstances;
constexpr std::uint32_t kMaxRounds = 100'000;
constexpr std::uint32_t kMaxFaults = 200;

thread_local bool discarding = false;

template <class... Arguments>
tl::unexpected<Error> misfit(fmt::format_string<const Arguments&...> why,
                             const Arguments&... arguments) {
  return fail(ErrorCode::invalid_argument, fmt::format(why, arguments...));
}

Result<void> check_range(const std::string& what, Range range, std::uint32_t lowest,
                         std::uint32_t highest) {
  if (lowest <= range.lowest && range.lowest <= range.highest && range.highest <= highest)
    return {};
  return misfit("{} must be a range within {} to {}, and is {} to {}", what, lowest, highest,
                range.lowest, range.highest);
}

Result<void> check_names(std::string_view kind, const auto& parts, auto name_of) {
  std::set<std::string> seen;
  for (const auto& part : parts) {
    const std::string& name = std::invoke(name_of, part);
    if (name.empty()) return misfit("each {} needs a name", kind);
    if (!seen.insert(name).second) return misfit("the {} '{}' is declared twice", kind, name);
  }
  return {};
}

Result<void> check_scenario(const Scenario& scenario) {
  if (scenario.name.empty() || scenario.name.find_first_of("/ ") != std::string::npos) {
    return misfit("it needs a name with no blank and no slash");
  }
  if (!scenario.deploy && !scenario.recipe) return misfit("it has no `deploy`");
  const auto odd_size = [](std::uint32_t size) { return size < 1 || size > Plan::kMaxNodes; };
  if (scenario.nodes.empty() || std::ranges::any_of(scenario.nodes, odd_size)) {
    return misfit("`nodes` must list sizes from 1 to {}", Plan::kMaxNodes);
  }
  const Deployed parts = outline(scenario.deploy);
  const auto acts = [](const Deployed::Fleet& fleet) { return fleet.options.act != nullptr; };
  if (scenario.deploy && parts.workloads.empty() && parts.clients.empty() &&
      parts.processes.empty() && std::ranges::none_of(parts.fleets, acts)) {
    return misfit("it has no workload, so nothing would happen");
  }
  for (const FaultSpec& fault : scenario.faults) {
    if (fault.weight < 1 || fault.weight > 100) {
      return misfit("the weight of {} must be from 1 to 100", name(fault.kind));
    }
    if (hits_service(fault.kind) && parts.services.empty()) {
      return misfit("the fault {} needs a fake", name(fault.kind));
    }
    if (!parts.needs_broker() && !can_hit_process(fault.kind) && !can_hit_client(fault.kind) &&
        !hits_service(fault.kind)) {
      return misfit("the fault {} needs a broker", name(fault.kind));
    }
    if (fault.kind == FaultKind::rebind && !scenario.recipe) {
      return misfit("the fault rebind leaves a deployment's destinations alone");
    }
  }
  return check_range("`spares`", scenario.spares, 0, Plan::kMaxNodes - 1)
      .and_then([&] { return check_range("`fault_count`", scenario.fault_count, 0, kMaxFaults); })
      .and_then([&] { return scenario.deploy ? validate(parts) : Result<void>(); })
      .and_then([&] { return check_script(scenario, parts); });
}

bool runs(const Plan& plan, const Part& part) {
  return std::ranges::any_of(plan.clients, [&](const ClientPlan& client) {
    return std::ranges::any_of(client.tasks, [&](const TaskPlan& task) {
      return task.workload == part.workload && task.name == part.name;
    });
  });
}

std::string_view noun_of(Workload workload) {
  if (workload == Workload::instance) return "application";
  return workload == Workload::custom ? "workload" : name(workload).substr(std::strlen("own-"));
}

Result<void> check_task(const ClientPlan& client, const TaskPlan& task, const Deployed& deployed) {
  if (!is_deployed(task.workload)) return {};
  if (client.options.namespace_name != kStateNamespace) {
    return misfit("a deployment runs in the namespace '{}'", std::string_view(kStateNamespace));
  }
  for (const Part& part : parts_of(deployed)) {
    if (part.workload == task.workload && part.name == task.name) return {};
  }
  return misfit("the scenario has no {} '{}'", noun_of(task.workload), task.name);
}

Result<void> check_process(const Deployed::Process& process) {
  const auto fits = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  };
  if (!std::ranges::all_of(process.name, fits) || process.name == kBrokerName) {
    return misfit("a process's name has letters, digits, '-' and '_', and is not '{}'; found '{}'",
                  kBrokerName, process.name);
  }
  if (!process.factory) return misfit("the process '{}' has no factory", process.name);
  if (process.count >= 1 && process.count <= kMaxInstances) return {};
  return misfit("the process '{}' must have 1 to {} instances, and has {}", process.name,
                kMaxInstances, process.count);
}

Result<void> check_upgrade(std::string_view kind, const auto& later, const auto& earlier,
                           auto name_of) {
  for (const auto& each : later) {
    const std::string& name = std::invoke(name_of, each);
    if (std::ranges::count(earlier, name, name_of) == 0)
      return misfit("there is no {} '{}' to upgrade", kind, name);
  }
  return check_names(fmt::format("upgrade of the {}", kind), later, name_of);
}

Result<void> check_target(const Plan& plan, const FaultPlan& fault, const Deployed& deployed) {
  if (hits_service(fault.kind) && std::ranges::count(deployed.services, fault.service) == 0) {
    return misfit("the scenario has no fake '{}'", fault.service);
  }
  if (fault.kind == FaultKind::rebind || !(changes_destination(fault.kind) || fault.hits_leader()))
    return {};
  const auto is_it = [&fault](const auto& each) { return each.options.name == fault.stream; };
  if (std::ranges::any_of(plan.streams, is_it) || std::ranges::any_of(plan.queues, is_it) ||
      std::ranges::any_of(plan.states, is_it)) {
    return {};
  }
  for (const Movable& each : movables_of(deployed)) {
    if (each.name == fault.stream && fault.partition < each.partitions) return {};
  }
  return misfit("the scenario has no '{}' with a partition {}", fault.stream, fault.partition);
}

}  // namespace

Deployed detail::deploy(const std::function<void(Deployment&)>& fill) {
  Deployment deployment;
  if (fill) fill(deployment);
  return std::move(deployment.parts_);
}

Deployed outline(const std::function<void(Deployment&)>& fill) {
  Deployed parts = detail::deploy(fill);
  discarding = true;
  // Whatever is callable stays so, to show that it was given.
  const auto forget = [](auto& code) {
    if (code) code = [](auto&&...) -> std::decay_t<decltype(code)>::result_type { std::abort(); };
  };
  for (auto* list : {&parts.applications, &parts.upgrade.applications}) {
    for (Deployed::App& each : *list) forget(each.build);
  }
  for (auto* list : {&parts.processes, &parts.upgrade.processes}) {
    for (Deployed::Process& each : *list) forget(each.factory);
  }
  for (Deployed::Workload& each : parts.workloads) forget(each.act);
  for (Deployed::PlainClient& each : parts.clients) forget(each.act);
  for (Deployed::Invariant& each : parts.invariants) forget(each.check);
  for (Deployed::PlainCheck& each : parts.checks) forget(each.check);
  for (Deployed::Worker& each : parts.workers) forget(each.handle);
  for (Deployed::Fleet& each : parts.fleets) {
    forget(each.options.act);
    forget(each.options.receive);
  }
  discarding = false;
  return parts;
}

bool is_discarding_fakes() { return discarding; }

std::vector<Part> parts_of(const Deployed& deployed) {
  std::vector<Part> all;
  for (const auto& each : deployed.applications)
    all.push_back({each.name, Workload::instance, each.instances});
  for (const auto& each : deployed.workers)
    all.push_back({each.name, Workload::own_worker, each.instances});
  for (const auto& each : deployed.fleets)
    all.push_back({each.name, Workload::own_device, each.options.devices});
  for (const auto& each : deployed.workloads) all.push_back({each.name, Workload::custom});
  for (const auto& each : deployed.clients) all.push_back({each.name, Workload::own_client});
  return all;
}

std::vector<Movable> movables_of(const Deployed& deployed) {
  std::vector<Movable> all;
  for (const std::string_view log : kLogStreams) {
    if (std::ranges::count(deployed.streams, log, &StreamOptions::name) == 0)
      all.push_back({std::string(log)});
  }
  for (const Deployed::State& each : deployed.states) {
    all.push_back({each.options.name, each.options.partitions});
  }
  for (const StreamOptions& each : deployed.streams) all.push_back({each.name, each.partitions});
  for (const QueueOptions& each : deployed.queues) all.push_back({each.name, each.partitions});
  all.push_back({kSchedule});
  return all;
}

Result<void> validate(const Deployed& parts) {
  std::vector<Result<void>> verdicts{
      check_names("application", parts.applications, &Deployed::App::name),
      check_names("workload", parts.workloads, &Deployed::Workload::name),
      check_names("invariant", parts.invariants, &Deployed::Invariant::name),
      check_names("process", parts.processes, &Deployed::Process::name),
      check_names("worker", parts.workers, &Deployed::Worker::name),
      check_names("device", parts.fleets, &Deployed::Fleet::name),
      check_names("client", parts.clients, &Deployed::PlainClient::name),
      check_names("check", parts.checks, &Deployed::PlainCheck::name),
      check_upgrade("application", parts.upgrade.applications, parts.applications,
                    &Deployed::App::name),
      check_upgrade("process", parts.upgrade.processes, parts.processes, &Deployed::Process::name),
      check_upgrade("state", parts.upgrade.states, parts.states,
                    [](const Deployed::State& each) -> const auto& { return each.options.name; }),
      check_names("fake", parts.services, std::identity()),
      check_names("destination", movables_of(parts), &Movable::name)};
  for (const Part& each : parts_of(parts)) {
    if (!each.instances) continue;
    verdicts.push_back(
        check_range("the instances of " + each.name, *each.instances, 1, kMaxInstances));
  }
  const auto check_rounds = [&verdicts](const std::string& name, Range rounds) {
    verdicts.push_back(check_range("the rounds of " + name, rounds, 1, kMaxRounds));
  };
  for (const auto& each : parts.workloads) check_rounds(each.name, each.rounds);
  for (const auto& each : parts.clients) check_rounds(each.name, each.rounds);
  for (const auto& each : parts.fleets) check_rounds(each.name, each.options.rounds);
  for (const auto& each : parts.processes) verdicts.push_back(check_process(each));
  for (const Deployed::Worker& each : parts.workers) {
    if (std::ranges::count(parts.queues, each.options.queue, &QueueOptions::name) == 0)
      return misfit("the worker '{}' needs a queue '{}'", each.name, each.options.queue);
  }
  for (const Movable& each : movables_of(parts)) {
    if (each.partitions == 0) return misfit("'{}' needs a partition", each.name);
  }

  const auto wrong = std::ranges::find(verdicts, false, &Result<void>::has_value);
  return wrong == verdicts.end() ? Result<void>() : *wrong;
}

Result<void> validate(const Scenario& scenario) {
  const Result<void> valid = check_scenario(scenario);
  if (valid) return {};
  return misfit("the scenario '{}': {}", scenario.name, valid.error().message);
}

Result<void> validate(const Plan& plan, const Deployed& deployed) {
  for (std::size_t index = 0; index < plan.clients.size(); ++index) {
    for (const TaskPlan& task : plan.clients[index].tasks) {
      if (const Result<void> valid = check_task(plan.clients[index], task, deployed); !valid) {
        return misfit("clients[{}]: {}", index, valid.error().message);
      }
    }
  }
  for (const Part& each : parts_of(deployed)) {
    if (each.instances && !runs(plan, each))
      return misfit("clients: none runs the {} '{}'", noun_of(each.workload), each.name);
  }
  const auto same = [](const ProcessPlan& one, const Deployed::Process& other) {
    return one.name == other.name && one.count == other.count;
  };
  if (!std::ranges::equal(plan.processes, deployed.processes, same))
    return misfit("processes: the scenario has others, or other counts");
  if (plan.has_broker() != deployed.needs_broker())
    return misfit("nodes: the scenario {} broker", plan.has_broker() ? "has no" : "needs a");
  if (!plan.deploys()) return misfit("clients: none runs a part of the scenario");
  for (std::size_t index = 0; index < plan.faults.size(); ++index) {
    if (const Result<void> valid = check_target(plan, plan.faults[index], deployed); !valid) {
      return misfit("faults[{}]: {}", index, valid.error().message);
    }
  }
  return {};
}

Result<Plan> with_deployment(Plan plan, const std::vector<Scenario>& known) {
  const auto scenario = std::ranges::find(known, plan.scenario, &Scenario::name);
  if (scenario != known.end()) plan.deploy = scenario->deploy;
  const bool needs_one =
      plan.deploys() || std::ranges::any_of(plan.faults, hits_service, &FaultPlan::kind);
  if (needs_one && !plan.deploy) {
    return misfit("the plan needs the applications of a scenario '{}', which this program lacks",
                  plan.scenario);
  }
  return validate(plan).map([&] { return std::move(plan); });
}

}  // namespace weir::sim
