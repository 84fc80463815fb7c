#include "sim/faults/injector.h"

#include <utility>

#include "sim/faults/faults.h"

namespace weir::sim {
namespace {

constexpr std::chrono::milliseconds kAdmissionInterval(40);

void inflict(ActiveFault& active) {
  switch (active.fault.kind) {
    case FaultKind::crash:
      return faults::crash(active);
    case FaultKind::power_cut:
    case FaultKind::torn_write:
    case FaultKind::lost_rename:
      return faults::power_cut(active);
    case FaultKind::clean_stop:
      return faults::clean_stop(active);
    case FaultKind::flood:
      return faults::flood(active);
    case FaultKind::pause:
      return faults::pause(active);
    case FaultKind::client_crash:
      return faults::client_crash(active);
    case FaultKind::client_pause:
      return faults::client_pause(active);
    case FaultKind::partition:
      return faults::partition(active);
    case FaultKind::delay:
      return faults::delay(active);
    case FaultKind::reset:
      return faults::reset(active);
    case FaultKind::half_open:
      return faults::half_open(active);
    case FaultKind::fragment:
      return faults::fragment(active);
    case FaultKind::slow_reader:
      return faults::slow_reader(active);
    case FaultKind::sync_error:
      return faults::sync_error(active);
    case FaultKind::clock_drift:
      return faults::clock_drift(active);
    case FaultKind::clock_jump:
      return faults::clock_jump(active);
    case FaultKind::handoff:
      return faults::handoff(active);
    case FaultKind::handoff_abort:
      return faults::handoff_abort(active);
    case FaultKind::leader_transfer:
      return faults::leader_transfer(active);
    case FaultKind::membership:
      return faults::membership(active);
    case FaultKind::wipe:
      return faults::wipe(active);
    case FaultKind::bit_rot:
    case FaultKind::misdirected_write:
    case FaultKind::truncated_file:
    case FaultKind::deleted_file:
    case FaultKind::unreadable_sector:
      return faults::damage_files(active);
    case FaultKind::spoiled_write:
      return faults::spoiled_write(active);
    case FaultKind::rollback:
      return faults::rollback(active);
    case FaultKind::changed_memory:
      return faults::changed_memory(active);
    case FaultKind::new_address:
      return faults::new_address(active);
    case FaultKind::disk_full:
      return faults::disk_full(active);
    case FaultKind::slow_disk:
      return faults::slow_disk(active);
    case FaultKind::straggler:
      return faults::straggler(active);
    case FaultKind::rebind:
      return faults::rebind(active);
    case FaultKind::service_delay:
    case FaultKind::service_failure:
    case FaultKind::lost_reply:
      return faults::outside(active);
  }
}

/// For the readers of pictures, where a name does not explain itself.
std::string_view gloss_of(FaultKind kind) {
  switch (kind) {
    case FaultKind::partition:
      return " (the network is cut)";
    case FaultKind::delay:
      return " (its packets are late)";
    case FaultKind::reset:
      return " (its connections break)";
    case FaultKind::half_open:
      return " (its connections break unnoticed)";
    case FaultKind::fragment:
      return " (its bytes arrive in pieces)";
    case FaultKind::straggler:
      return " (its old connections deliver late)";
    case FaultKind::torn_write:
    case FaultKind::lost_rename:
      return " (a power cut)";
    case FaultKind::flood:
      return " (a stranger fills its buffers)";
    case FaultKind::wipe:
      return " (its disk is emptied)";
    case FaultKind::rollback:
      return " (its disk goes back to an older copy)";
    case FaultKind::membership:
      return " (it joins or leaves)";
    default:
      return "";
  }
}

/// Whether subscribers must get every message in spite of it.
bool spares_subscribers(FaultKind kind) {
  using enum FaultKind;
  return kind == fragment || kind == clock_drift || kind == clock_jump || kind == handoff ||
         kind == handoff_abort || kind == leader_transfer || kind == rebind || hits_service(kind);
}

}  // namespace

void ActiveFault::took_effect(FaultKind kind) {
  ++counts_.faults[static_cast<std::size_t>(kind)];
  if (!std::exchange(effective_, true)) ++counts_.effective_faults;
}

void ActiveFault::end() {
  if (ended_) return;
  ended_ = stage.world.now();
  if (!spares_subscribers(fault.kind)) {
    // A node feeds a subscriber that is no longer there until it misses its pings.
    const bool hidden = fault.kind == FaultKind::half_open;
    stage.journal.note_fault_window(began_.time,
                                    hidden ? stage.plan.tuning.client_timeout : Duration{});
  }
  if (undo_.empty()) return;
  stage.journal.note("fault", "end of " + describe(fault));
  for (const Callback& undo : undo_) undo();
}

std::vector<Host*> ActiveFault::hosts() const {
  if (client != nullptr) return {&client->host()};
  std::vector<Host*> victims;
  for (const Server* server : servers) victims.push_back(&server->host());
  return victims;
}

std::optional<reports::Incident> ActiveFault::incident() const {
  if (ended_ && !effective_) return std::nullopt;
  std::vector<std::string> victims;
  for (const Host* host : hosts()) victims.push_back(host->name());
  std::string text =
      fmt::format("{} of {}{}", name(fault.kind), fault.service, fmt::join(victims, ", "));
  if (!fault.stream.empty()) {
    text = fmt::format("{} of {}", name(fault.kind), fault.stream);
    if (!victims.empty())
      text += fmt::format("/{} to {}", fault.partition, fmt::join(victims, ", "));
  }
  return reports::Incident{began_, ended_.value_or(stage.world.now()),
                           text.append(gloss_of(fault.kind))};
}

void Injector::start() {
  for (const FaultPlan& fault : stage_.plan.faults) {
    if (fault.aim == Aim::none) {
      stage_.world.after(fault.at, [this, &fault] { fire(fault, {}); });
    } else {
      ambushes_.push_back({&fault, stage_.world.now() + fault.at, fault.skip});
    }
  }
  stage_.journal.on_step = [this](const Step& step) { observe(step); };
}

void Injector::stop() {
  stage_.faults_over = true;
  stage_.journal.on_step = nullptr;
  for (ActiveFault& active : active_faults_) active.end();
}

void Injector::observe(const Step& step) {
  for (Ambush& ambush : ambushes_) {
    const FaultPlan* fault = ambush.fault;
    if (fault == nullptr || fault->aim != step.aim || stage_.world.now() < ambush.from) continue;
    if (fault->on_catalog && step.partition != kCatalogPartition) continue;
    if (ambush.skip-- > 0) continue;
    // The node is in the middle of its work, so the fault is an event of its own.
    stage_.world.after(fault->lag, [this, fault, step] { fire(*fault, step); });
    ambush.fault = nullptr;
  }
}

void Injector::fire(const FaultPlan& fault, const Step& cause) {
  if (stage_.faults_over) return;
  ActiveFault& active = active_faults_.emplace_back(stage_, fault, counts_);
  active.cause = cause;
  std::vector<NodeId> victims = fault.nodes;
  std::string line = describe(fault);
  if (fault.client != 0) {
    active.client = &stage_.clients.at(fault.client - 1);
  } else if (fault.kind == FaultKind::client_crash || fault.kind == FaultKind::client_pause) {
    if (cause.client == 0) return active_faults_.pop_back();
    active.client = &stage_.clients.at(cause.client - 1);
    line += fmt::format(" on c{}", cause.client);
  } else if (victims.empty() && fault.stream.empty() && fault.service.empty()) {
    const bool by_step = cause.node != NodeId() && !fault.hits_controller;
    victims.push_back(by_step ? cause.node : some_leader(active.rng, fault.hits_controller));
    line += fmt::format(" on n{}", victims.front());
  }
  for (const NodeId node : victims) active.servers.push_back(&stage_.cluster.server(node));
  if (faults::must_wait(active)) {
    active_faults_.pop_back();
    return stage_.world.after(kAdmissionInterval, [this, &fault, cause] { fire(fault, cause); });
  }
  stage_.journal.note("fault", line);
  ++stage_.faults_fired;
  inflict(active);
  stage_.world.after(fault.lasts, [&active] { active.end(); });
}

NodeId Injector::some_leader(Rng& rng, bool of_catalog) {
  std::vector<NodeId> leaders;
  for (const PlacedReplica& replica : stage_.cluster.replicas()) {
    if (of_catalog && replica.view.partition != kCatalogPartition) continue;
    if (replica.view.leader) leaders.push_back(replica.node);
  }
  return leaders.empty() ? rng.pick(stage_.cluster.servers()).id() : rng.pick(leaders);
}

}  // namespace weir::sim
