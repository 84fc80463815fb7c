#include "sim/faults/injector.h"

#include <algorithm>
#include <utility>

#include "sim/faults/faults.h"

namespace weir::sim {
namespace {

constexpr std::chrono::milliseconds kAdmissionInterval(40);

void inflict(ActiveFault& active) {
  if (!active.programs.empty() && loses_data(active.fault.kind)) return faults::lose_data(active);
  // A client's host has no disk, so a power cut is to it what a crash is.
  if (active.client != nullptr && active.fault.kind <= FaultKind::pause) {
    return active.fault.kind == FaultKind::pause ? faults::client_pause(active)
                                                 : faults::client_crash(active);
  }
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

/// Whether it may keep nodes that are serving from electing a leader.
bool hinders_elections(const ActiveFault& active) {
  using enum FaultKind;
  const FaultKind kind = active.fault.kind;
  return !active.servers.empty() && kind != fragment &&
         (hits_network(kind) || kind == clock_drift || kind == slow_disk || kind == disk_full);
}

bool is_awaited(const FaultPlan& fault, const Step& step) {
  const auto fits = [](const std::string& wanted, std::string_view found) {
    return wanted.empty() || wanted == found;
  };
  // A process's disk is none of the broker's business, nor the other way round.
  const bool on_disk = step.aim == Aim::sync || step.aim == Aim::file_replace;
  // Only the instance that syncs has a write under way.
  if (fault.kind == FaultKind::spoiled_write && step.program != nullptr &&
      !fault.instances.empty() && std::ranges::count(fault.instances, step.program->index()) == 0) {
    return false;
  }
  return fault.aim == step.aim && fits(fault.subject, step.subject) && fits(fault.key, step.key) &&
         (!fault.on_catalog || step.partition == kCatalogPartition) &&
         (!on_disk || fault.process == (step.program != nullptr ? step.program->name() : "")) &&
         (fault.kind != FaultKind::client_crash || fault.client != 0 || step.client != 0) &&
         (fault.kind != FaultKind::client_pause || fault.client != 0 || step.client != 0);
}

}  // namespace

void ActiveFault::took_effect(FaultKind kind) {
  ++counts_.faults[static_cast<std::size_t>(kind)];
  fulfilled_ = fulfilled_ || kind == fault.kind || fault.kind == FaultKind::power_cut;
  if (!std::exchange(effective_, true)) ++counts_.effective_faults;
}

void ActiveFault::end() {
  if (ended_) return;
  ended_ = stage.world.now();
  if (hinders_) --stage.failovers.hindrances;
  if (!spares_subscribers(fault.kind)) {
    // A node feeds a subscriber that is no longer there until it misses its pings.
    const bool hidden = fault.kind == FaultKind::half_open;
    stage.journal.note_fault_window(began_.time,
                                    hidden ? stage.plan.tuning.client_timeout : Duration{},
                                    client != nullptr ? client->host().name() : "");
  }
  if (undo_.empty()) return;
  stage.journal.note("fault", "end of " + describe(fault));
  for (const Callback& undo : undo_) undo();
}

std::vector<Host*> ActiveFault::hosts() const {
  if (client != nullptr) return {&client->host()};
  std::vector<Host*> victims;
  for (const Machine* machine : machines()) victims.push_back(&machine->host());
  return victims;
}

std::vector<Machine*> ActiveFault::machines() const {
  std::vector<Machine*> all(servers.begin(), servers.end());
  all.insert(all.end(), programs.begin(), programs.end());
  return all;
}

std::optional<reports::Incident> ActiveFault::incident() const {
  if (ended_ && !effective_) return std::nullopt;
  std::vector<std::string> victims;
  for (const Host* host : hosts()) victims.push_back(host->name());
  std::string text =
      fmt::format("{} of {}{}", name(fault.kind), fault.service, fmt::join(victims, ", "));
  if (fault.hits_leader()) text += fmt::format(", the leader of {}", fault.stream);
  if (changes_destination(fault.kind)) {
    text = fmt::format("{} of {}", name(fault.kind), fault.stream);
    if (!victims.empty())
      text += fmt::format("/{} to {}", fault.partition, fmt::join(victims, ", "));
  }
  return reports::Incident{began_, ended_.value_or(stage.world.now()),
                           text.append(gloss_of(fault.kind))};
}

void Injector::start() {
  stage_.origin = stage_.world.now();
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
  stage_.journal.encounters = nullptr;
  stage_.journal.on_step = nullptr;
  for (ActiveFault& active : active_faults_) active.end();
}

const ActiveFault* Injector::fired(const FaultPlan& fault) const {
  const auto found = std::ranges::find(active_faults_, &fault,
                                       [](const ActiveFault& active) { return &active.fault; });
  return found == active_faults_.end() ? nullptr : &*found;
}

bool Injector::owes_faults() const {
  return std::ranges::any_of(stage_.plan.faults, [this](const FaultPlan& fault) {
    if (fault.optional || dropped_.contains(&fault)) return false;
    const ActiveFault* active = fired(fault);
    return active == nullptr || !active->ended();
  });
}

std::vector<std::uint32_t> Injector::without_effect() const {
  std::vector<std::uint32_t> numbers;
  for (std::uint32_t number = 0; number < stage_.plan.faults.size(); ++number) {
    const ActiveFault* active = fired(stage_.plan.faults[number]);
    if (active == nullptr || !active->fulfilled()) numbers.push_back(number);
  }
  return numbers;
}

std::string Injector::excuse_of(const FaultPlan& fault) const {
  if (fired(fault) != nullptr) {
    const bool pauses = fault.kind == FaultKind::pause || fault.kind == FaultKind::client_pause;
    return pauses ? "it fired, and its victim had nothing to do meanwhile"
                  : "it fired, and found nothing to change";
  }
  if (dropped_.contains(&fault)) return "a fork left it out";
  if (waiting_.contains(&fault)) {
    return fault.hits_leader() ? "that partition never had a leader"
                               : "the cluster was never promised to survive it";
  }
  if (fault.aim == Aim::none) return "the faults ended before its time";
  const auto others = other_steps_.find(&fault);
  if (others == other_steps_.end()) return "its step did not come before the faults ended";
  return fmt::format("its step did not come before the faults ended, though there were steps of {}",
                     fmt::join(others->second, ", "));
}

void Injector::note_other(const FaultPlan& fault, const Step& step) {
  constexpr std::size_t kShown = 5;
  std::set<std::string>& others = other_steps_[&fault];
  if (others.size() == kShown) return;
  others.insert(fault.key.empty() ? std::string(step.subject)
                                  : fmt::format("{} '{}'", step.subject, step.key));
}

void Injector::observe(const Step& step) {
  for (Ambush& ambush : ambushes_) {
    const FaultPlan* fault = ambush.fault;
    if (fault == nullptr || stage_.world.now() < ambush.from) continue;
    if (!is_awaited(*fault, step)) {
      if (!fault->optional && fault->aim == step.aim && !step.subject.empty())
        note_other(*fault, step);
      continue;
    }
    if (ambush.skip-- > 0) continue;
    Step cause = step;
    cause.subject = cause.key = {};
    // The node is in the middle of its work, so the fault is an event of its own.
    stage_.world.after(fault->lag, [this, fault, cause] { fire(*fault, cause); });
    ambush.fault = nullptr;
  }
}

void Injector::choose_programs(ActiveFault& active) {
  const FaultPlan& fault = active.fault;
  std::vector<ProgramHost*> all;
  for (ProgramHost& each : stage_.programs) {
    if (each.name() == fault.process) all.push_back(&each);
  }
  for (const std::uint32_t index : fault.instances) active.programs.push_back(all.at(index));
  if (!fault.instances.empty()) return;
  const bool by_step = std::ranges::count(all, active.cause.program) > 0;
  active.programs = {by_step ? active.cause.program : active.rng.pick(all)};
}

bool Injector::choose_victims(ActiveFault& active) {
  const FaultPlan& fault = active.fault;
  const Step& cause = active.cause;
  const bool of_clients =
      fault.kind == FaultKind::client_crash || fault.kind == FaultKind::client_pause;
  std::vector<NodeId> nodes = fault.nodes;
  if (!fault.process.empty()) {
    choose_programs(active);
  } else if (fault.client != 0) {
    active.client = &stage_.clients.at(fault.client - 1);
  } else if (of_clients || (fault.hits_cause && cause.client != 0)) {
    if (can_hit_client(fault.kind)) active.client = &stage_.clients.at(cause.client - 1);
  } else if (fault.hits_cause && cause.program != nullptr) {
    if (can_hit_process(fault.kind)) active.programs = {cause.program};
  } else if (fault.hits_cause) {
    if (cause.node != NodeId()) nodes = {cause.node};
  } else if (fault.hits_leader()) {
    const std::map<PartitionId, std::string> names = stage_.cluster.partition_names();
    const std::string wanted =
        fmt::format("{}/{}/{}", fault.namespace_name, fault.stream, fault.partition);
    // Of a handoff's two groups, the older one takes the writes until it is gone.
    std::optional<PlacedReplica> leader;
    for (const PlacedReplica& replica : stage_.cluster.replicas()) {
      const auto name = names.find(replica.view.partition);
      if (!replica.view.leader || name == names.end() || name->second != wanted) continue;
      if (!leader || replica.view.group < leader->view.group) leader = replica;
    }
    if (!leader) return false;
    nodes = {leader->node};
    active.cause.partition = leader->view.partition;
  } else if (nodes.empty() && fault.stream.empty() && fault.service.empty()) {
    const bool by_step = cause.node != NodeId() && !fault.hits_controller;
    nodes = {by_step ? cause.node : some_leader(active.rng, fault.hits_controller)};
  }
  for (const NodeId node : nodes) active.servers.push_back(&stage_.cluster.server(node));
  return !active.programs.empty() || !faults::must_wait(active);
}

void Injector::fire(const FaultPlan& fault, const Step& cause) {
  if (stage_.faults_over) return;
  if (!waiting_.contains(&fault) && drops(&fault - stage_.plan.faults.data())) {
    dropped_.insert(&fault);
    return;
  }
  ActiveFault& active = active_faults_.emplace_back(stage_, fault, counts_);
  active.cause = cause;
  if (!choose_victims(active)) {
    active_faults_.pop_back();
    waiting_.insert(&fault);
    return stage_.world.poll_after(kAdmissionInterval,
                                   [this, &fault, cause] { fire(fault, cause); });
  }
  std::string line = describe(fault);
  if (fault.client == 0 && fault.nodes.empty() && fault.instances.empty()) {
    for (const Host* host : active.hosts()) line += " on " + host->name();
  }
  stage_.journal.note("fault", line);
  ++stage_.faults_fired;
  stage_.world.idleness().keep_awake_until(stage_.world.now() + stage_.journal.recovery_time);
  if (hinders_elections(active)) active.hinder_elections();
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
