#include "sim/plan/deployed.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace weir::sim {
namespace {

constexpr std::uint32_t kMaxInstances = 16;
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
  if (scenario.deploy && parts.workloads.empty())
    return misfit("it has no workload, so nothing would happen");
  for (const FaultSpec& fault : scenario.faults) {
    if (fault.weight < 1 || fault.weight > 100) {
      return misfit("the weight of {} must be from 1 to 100", name(fault.kind));
    }
    if (hits_service(fault.kind) && parts.services.empty()) {
      return misfit("the fault {} needs a fake", name(fault.kind));
    }
    if (fault.kind == FaultKind::rebind && !scenario.recipe) {
      return misfit("the fault rebind leaves a deployment's destinations alone");
    }
  }
  return check_range("`spares`", scenario.spares, 0, Plan::kMaxNodes - 1)
      .and_then([&] { return check_range("`fault_count`", scenario.fault_count, 0, kMaxFaults); })
      .and_then([&] { return scenario.deploy ? validate(parts) : Result<void>(); });
}

bool runs(const Plan& plan, const std::string& application) {
  return std::ranges::any_of(plan.clients, [&](const ClientPlan& client) {
    return std::ranges::any_of(client.tasks, [&](const TaskPlan& task) {
      return task.workload == Workload::instance && task.name == application;
    });
  });
}

Result<void> check_task(const ClientPlan& client, const TaskPlan& task, const Deployed& deployed) {
  if (task.workload != Workload::instance && task.workload != Workload::custom) return {};
  if (client.options.namespace_name != kStateNamespace) {
    return misfit("a deployment runs in the namespace '{}'", std::string_view(kStateNamespace));
  }
  if (task.workload == Workload::instance) {
    if (std::ranges::count(deployed.applications, task.name, &Deployed::App::name) > 0) return {};
    return misfit("the scenario has no application '{}'", task.name);
  }
  if (std::ranges::count(deployed.workloads, task.name, &Deployed::Workload::name) > 0) return {};
  return misfit("the scenario has no workload '{}'", task.name);
}

Result<void> check_target(const Plan& plan, const FaultPlan& fault, const Deployed& deployed) {
  if (hits_service(fault.kind) && std::ranges::count(deployed.services, fault.service) == 0) {
    return misfit("the scenario has no fake '{}'", fault.service);
  }
  if (fault.kind != FaultKind::handoff && fault.kind != FaultKind::handoff_abort) return {};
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
  for (Deployed::App& each : parts.applications) each.build = nullptr;
  for (Deployed::Workload& each : parts.workloads) each.act = nullptr;
  for (Deployed::Invariant& each : parts.invariants) each.check = nullptr;
  discarding = false;
  return parts;
}

bool is_discarding_fakes() { return discarding; }

std::vector<Movable> movables_of(const Deployed& deployed) {
  std::vector<Movable> all;
  for (const std::string_view log : kLogStreams) all.push_back({std::string(log)});
  for (const Deployed::State& each : deployed.states) {
    all.push_back({each.options.name, each.options.partitions});
  }
  for (const StreamOptions& each : deployed.streams) all.push_back({each.name, each.partitions});
  for (const QueueOptions& each : deployed.queues) all.push_back({each.name});
  return all;
}

Result<void> validate(const Deployed& parts) {
  std::vector<Result<void>> verdicts{
      check_names("application", parts.applications, &Deployed::App::name),
      check_names("workload", parts.workloads, &Deployed::Workload::name),
      check_names("invariant", parts.invariants, &Deployed::Invariant::name),
      check_names("fake", parts.services, std::identity()),
      check_names("destination", movables_of(parts), &Movable::name)};
  for (const Deployed::App& each : parts.applications) {
    verdicts.push_back(
        check_range("the instances of " + each.name, each.instances, 1, kMaxInstances));
  }
  for (const Deployed::Workload& each : parts.workloads) {
    verdicts.push_back(check_range("the rounds of " + each.name, each.rounds, 1, kMaxRounds));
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
  for (const Deployed::App& each : deployed.applications) {
    if (!runs(plan, each.name)) return misfit("clients: none runs the application '{}'", each.name);
  }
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
