#include "sim/plan/generate/combinations.h"

#include <algorithm>
#include <utility>

#include "sim/plan/generate/draw.h"

namespace weir::sim {

using namespace std::chrono_literals;

namespace {

std::uint32_t some_salt() { return draw::within({1, 9999}); }

void put_faults_off(Plan& plan, Duration span) {
  for (FaultPlan& fault : plan.faults) fault.at += span;
  for (Lull& lull : plan.lulls) lull.at += span;
  plan.duration += span;
}

void put_work_off(Plan& plan, Duration span) {
  for (ClientPlan& client : plan.clients) {
    for (TaskPlan& task : client.tasks) task.start += span;
  }
  for (StatePlan& state : plan.states) {
    if (state.upgrade_at > 0s) state.upgrade_at += span;
  }
  if (plan.backup_at > 0s) plan.backup_at += span;
}

/// The founders, from this one on and round again.
std::vector<NodeId> founders_from(const Plan& plan, std::uint32_t first) {
  std::vector<NodeId> nodes;
  for (std::uint32_t step = 0; step < plan.nodes; ++step) {
    nodes.emplace_back((first - 1 + step) % plan.nodes + 1);
  }
  return nodes;
}

/// Begins the run with handoffs to three founders, of which a group prefers the first as leader.
void seat_leader(FaultDraws& draws, std::string_view stream, std::uint32_t partitions,
                 std::uint32_t leader) {
  std::vector<NodeId> members = founders_from(draws.plan, leader);
  members.resize(3);
  for (std::uint32_t partition = 0; partition < partitions; ++partition) {
    draws.schedule({.kind = FaultKind::handoff,
                    .nodes = members,
                    .namespace_name = kStateNamespace,
                    .stream = std::string(stream),
                    .partition = partition});
  }
}

/// A leader learns of a later term from nearly any message, and from the answer to its next
/// heartbeat. So an idle one sleeps while the others elect another and take writes, and a power cut
/// loses all that they have sent it. It wakes, sends its heartbeat into the dead connections, and
/// dials again. Until its next tick, the first that its followers hear is its question for a read.
void add_deposed_leader(FaultDraws& draws) {
  constexpr Duration kSleeps = 800ms;
  constexpr Duration kWakes = kSleeps + 2600ms;
  Plan& plan = draws.plan;
  put_faults_off(plan, kWakes + 600ms);
  put_work_off(plan, kWakes + 600ms);
  // A connection that a peer has closed would still deliver what it holds.
  plan.tuning.link_timeout = 3s;
  plan.tuning.replace_after = std::max(plan.tuning.replace_after, plan.tuning.link_timeout);
  // With a short window the leader would log its time before it answers.
  StateOptions& state = plan.states.front().options;
  state.receipt_window = {};
  state.receipt_capacity = 0;

  const std::uint32_t leader = draw::within({1, plan.nodes});
  std::vector<NodeId> others = founders_from(plan, leader);
  others.erase(others.begin());
  seat_leader(draws, state.name, state.partitions, leader);
  draws.schedule({.kind = FaultKind::pause,
                  .at = kSleeps,
                  .lasts = kWakes - kSleeps,
                  .nodes = {NodeId(leader)}});
  draws.schedule(
      {.kind = FaultKind::power_cut, .at = kWakes - 250ms, .lasts = 1ms, .nodes = others});
  plan.clients.push_back({.options = {.namespace_name = kStateNamespace},
                          .tasks = {{.workload = Workload::execute,
                                     .salt = some_salt(),
                                     .rounds = 3,
                                     .start = kSleeps + 1500ms,
                                     .pipeline = 8}},
                          .rotation = leader % plan.nodes});
  ClientPlan reader{.options = {.namespace_name = kStateNamespace}, .rotation = leader - 1};
  for (Duration start = kWakes; start <= kWakes + 100ms; start += 20ms) {
    reader.tasks.push_back(
        {.workload = Workload::query, .salt = some_salt(), .rounds = 2, .start = start});
  }
  plan.clients.push_back(std::move(reader));
}

/// A position can pass a write that the backup lacks only if the log is still paused while the
/// state takes writes again. So one node leads all logs, which makes its link the likeliest to
/// stall at the cut, another leads the state, and the handlers have a backlog.
void add_busy_cut(FaultDraws& draws) {
  Plan& plan = draws.plan;
  put_faults_off(plan, 2200ms);
  plan.backup_at = 1200ms;
  const std::uint32_t leader = draw::within({1, plan.nodes});
  const StateOptions& state = plan.states.front().options;
  seat_leader(draws, state.name, state.partitions, leader);
  for (const std::string_view log : kLogStreams)
    seat_leader(draws, log, 1, leader % plan.nodes + 1);
  ConsumerPlan& consumer = plan.consumers.front();
  // Either would wait for the paused log.
  consumer.once = consumer.publishes = false;
  consumer.access = StateUse::execute;
  consumer.threads = 3;
  consumer.single_tracker = false;
  consumer.max_fetch_size = 2;
  consumer.effort = 60ms;
  plan.clients.push_back({.options = {.namespace_name = kStateNamespace},
                          .tasks = {{.workload = Workload::emit,
                                     .salt = some_salt(),
                                     .rounds = 5,
                                     .start = plan.backup_at - 250ms,
                                     .pipeline = 16,
                                     .key_percent = 100}}});
}

}  // namespace

void add_prelude(FaultDraws draws) {
  const Plan& plan = draws.plan;
  if (plan.nodes < 3 || plan.states.empty() || plan.faults_from_boot || plan.safety_only ||
      draws.scenario.large || draws.scenario.lasts > 0s || draws.scenario.handoffs.highest == 0) {
    return;
  }
  if (plan.has(Workload::query) && draws.lists(FaultKind::pause) &&
      draws.lists(FaultKind::power_cut) && draw::percent(10)) {
    add_deposed_leader(draws);
  } else if (!plan.consumers.empty() && plan.consumers.front().feed == Feed::event &&
             plan.backup_at == 0s && draw::percent(draws.scenario.backup_percent * 2 / 3)) {
    add_busy_cut(draws);
  }
}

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
