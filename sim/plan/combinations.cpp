#include "sim/plan/combinations.h"

#include <algorithm>
#include <utility>

#include "sim/plan/draw.h"

namespace weir::sim {

using namespace std::chrono_literals;

void add_ambushes(FaultDraws& draws) {
  for (const FaultKind kind : {FaultKind::client_crash, FaultKind::client_pause}) {
    if (!draws.lists(kind) || !draw::percent(40)) continue;
    FaultPlan fault = draws.basic(kind);
    if (kind == FaultKind::client_pause) fault.lasts += draws.plan.tuning.claim_timeout + 300ms;
    const bool outside = !draws.scenario.deployed.services.empty() && draw::percent(70);
    draws.aim(fault, outside ? Aim::outside_call : Aim::handling);
    draws.schedule(std::move(fault));
  }
}

void add_holdups(FaultDraws& draws) {
  for (const FaultPlan& handoff : draws.handoffs) {
    const auto kind = draw::one_of({FaultKind::pause, FaultKind::crash, FaultKind::slow_disk});
    if (!draws.lists(kind) || !draw::percent(30)) continue;
    FaultPlan fault = draws.basic(kind);
    draws.aim(fault,
              draw::one_of({Aim::freeze, Aim::handoff_decided, Aim::activation, Aim::activation}));
    fault.at = handoff.at;
    fault.lasts += draws.plan.tuning.election_timeout;
    fault.skip = 0;
    fault.on_catalog = false;
    fault.hits_controller = true;
    if (kind == FaultKind::slow_disk) fault.by = 1500ms;
    draws.schedule(std::move(fault));
  }
}

void add_snapshot_race(FaultDraws& draws) {
  if (!draws.lists(FaultKind::crash) || !draws.lists(FaultKind::slow_disk) ||
      !draws.lists(FaultKind::leader_transfer) || draws.plan.nodes < 3 ||
      draws.plan.tuning.trailing_log_bytes < 8192 || !draw::percent(70)) {
    return;
  }
  FaultPlan absence = draws.basic(FaultKind::crash);
  absence.at /= 2;
  absence.lasts = draw::between(300ms, 1s);
  absence.nodes = draws.some_nodes(1);
  FaultPlan restart = draws.basic(FaultKind::crash);
  restart.at = absence.at + absence.lasts * 9 / 10;
  restart.lasts = 5ms;
  FaultPlan slow = draws.basic(FaultKind::slow_disk);
  slow.at = restart.at;
  slow.aim = Aim::image_fetch;
  slow.by = 300ms;
  slow.lasts = 1500ms;
  FaultPlan transfer = draws.basic(FaultKind::leader_transfer);
  transfer.at = restart.at;
  transfer.aim = Aim::image_fetch;
  transfer.nodes = draws.some_nodes(draws.plan.all_nodes());
  for (const FaultPlan& fault : {absence, restart, slow, transfer}) draws.schedule(fault);
}

void add_founders_loss(FaultDraws& draws) {
  if (!draws.lists(FaultKind::wipe) || draws.plan.nodes != 1 || draws.plan.spares < 2 ||
      !draw::percent(50))
    return;
  for (const std::uint32_t spare : {2U, 3U}) {
    draws.schedule({.kind = FaultKind::membership, .salt = spare, .nodes = {NodeId(spare)}});
  }
  FaultPlan loss = draws.basic(FaultKind::wipe);
  loss.at /= 2;
  loss.nodes = {NodeId(1)};
  draws.schedule(std::move(loss));
}

void add_stale_bindings(FaultDraws& draws) {
  if (!draws.lists(FaultKind::rebind) || !draws.lists(FaultKind::partition) ||
      draws.plan.nodes < 3 || draws.plan.streams.empty() || draws.plan.topics.empty() ||
      !draw::percent(12)) {
    return;
  }
  const DestinationPlan& stream = draws.plan.streams.front();
  const std::uint32_t node = draw::within({2, draws.plan.nodes});
  FaultPlan cut = draws.basic(FaultKind::partition);
  cut.at /= 2;
  // The call succeeds only after it has waited five seconds for that node.
  cut.lasts = 6500ms;
  draws.plan.duration = std::max(draws.plan.duration, cut.at + cut.lasts);
  cut.nodes = {NodeId(node)};
  FaultPlan bind = draws.basic(FaultKind::rebind);
  bind.at = cut.at + 20ms;
  bind.lasts = {};
  bind.namespace_name = stream.namespace_name;
  bind.stream = stream.options.name;
  bind.filters = {draw::one_of(draws.scenario.filters)};
  if (std::ranges::count(draws.scenario.filters, "#") > 0) bind.filters = {"#"};
  draws.plan.clients.push_back(
      {.options = {.namespace_name = stream.namespace_name},
       .tasks = {{.salt = bind.salt, .rounds = 2, .start = cut.at + 5400ms, .pipeline = 16}},
       .rotation = node - 1});
  for (const FaultPlan& fault : {cut, bind}) draws.schedule(fault);
}

}  // namespace weir::sim
