#include "sim/plan/generate/own_faults.h"

#include <algorithm>
#include <utility>

#include "sim/plan/generate/draw.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// weir/io.h promises that a disk keeps what was synced, so a scenario must ask for a breach.
bool suits_process(const FaultDraws& draws, FaultKind kind) {
  return !draws.plan.processes.empty() && can_hit_process(kind) &&
         (!loses_data(kind) || draws.scenario.names_faults);
}

/// Their own kinds stand for `crash` and `pause`.
bool suits_client(const FaultDraws& draws, FaultKind kind) {
  const bool of_nodes =
      kind == FaultKind::crash || kind == FaultKind::power_cut || kind == FaultKind::pause;
  return !draws.plan.clients.empty() && can_hit_client(kind) && !of_nodes;
}

std::vector<std::uint32_t> some_instances(std::uint32_t count, std::uint32_t of) {
  std::vector<std::uint32_t> chosen;
  for (std::uint32_t index = 0; index < of; ++index) {
    if (draw::below(of - index) < count - chosen.size()) chosen.push_back(index);
  }
  return chosen;
}

void hit_process(FaultDraws& draws, FaultPlan& fault) {
  const ProcessPlan process = draw::one_of(draws.plan.processes);
  fault.process = process.name;
  if (fault.kind == FaultKind::torn_write || fault.kind == FaultKind::spoiled_write) {
    draws.aim(fault, Aim::sync);
  } else if (fault.kind == FaultKind::lost_rename) {
    draws.aim(fault, Aim::file_replace);
  } else if (draw::percent(50)) {
    draws.aim(fault, draw::one_of({Aim::sync, Aim::sync, Aim::acknowledgement, Aim::mark}));
  }
  if (fault.kind == FaultKind::sync_error) fault.lasts += 500ms;
  if (loses_data(fault.kind)) {
    // One instance in a run, which a program with replicas can hope to survive.
    fault.instances = {static_cast<std::uint32_t>(draws.plan.seed % process.count)};
  } else if (fault.kind != FaultKind::partition && draw::percent(20)) {
    fault.instances = some_instances(process.count, process.count);
  } else if (fault.aim == Aim::none || draw::percent(25)) {
    fault.instances = some_instances(draw::within({1, (process.count + 1) / 2}), process.count);
  }
  // What a failed sync has dropped is missed only once the cache is gone.
  if (fault.kind == FaultKind::sync_error && draws.lists(FaultKind::power_cut) &&
      draw::percent(60)) {
    FaultPlan cut = draws.basic(FaultKind::power_cut);
    cut.at = fault.at + draw::between(200ms, 2s);
    cut.process = process.name;
    cut.instances = some_instances(process.count, process.count);
    draws.schedule(std::move(cut));
  }
}

void hit_client(FaultDraws& draws, FaultPlan& fault) {
  const Plan& plan = draws.plan;
  // A tracker that sleeps through its claim wakes as a zombie.
  if (fault.kind == FaultKind::client_pause && plan.has_logs() && draw::percent(70))
    fault.lasts += plan.tuning.claim_timeout + 300ms;
  std::vector<Aim> aims{Aim::mark};
  if (plan.has(Workload::instance) || plan.has(Workload::own_worker) ||
      plan.has(Workload::own_device)) {
    aims.insert(aims.end(), {Aim::handling, Aim::handling, Aim::handled, Aim::handled});
  }
  if (!draws.scenario.deployed.services.empty()) aims.insert(aims.end(), 4, Aim::outside_call);
  if (aims.size() > 1 && draw::percent(55)) {
    draws.aim(fault, draw::one_of(aims));
    fault.hits_cause = true;
  } else {
    fault.client = draw::within({1, static_cast<std::uint32_t>(plan.clients.size())});
  }
}

}  // namespace

std::vector<FaultKind> own_swarm(const FaultDraws& draws) {
  // Where the processes are all that is tested, their clients' crashes teach little.
  const bool mind_clients =
      draws.plan.has_broker() || draws.scenario.names_faults || draw::percent(30);
  return draws.swarm([&](FaultKind kind) {
    if (hits_service(kind)) return !draws.scenario.deployed.services.empty();
    return suits_process(draws, kind) || (mind_clients && suits_client(draws, kind));
  });
}

void add_own_fault(FaultDraws& draws, FaultKind kind) {
  FaultPlan fault = draws.basic(kind);
  if (hits_service(kind)) {
    fault.service = draw::one_of(draws.scenario.deployed.services);
    fault.lasts += 100ms;
  } else if (suits_process(draws, kind) &&
             (!suits_client(draws, kind) || draw::percent(draws.plan.has_broker() ? 60 : 85))) {
    hit_process(draws, fault);
  } else {
    hit_client(draws, fault);
  }
  draws.schedule(std::move(fault));
}

}  // namespace weir::sim
