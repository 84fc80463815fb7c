#include "sim/run/journal.h"

#include <fmt/format.h>

#include <algorithm>
#include <type_traits>
#include <utility>

#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

Aim aim_of(const trace::StorageBusy& busy) {
  switch (busy.step) {
    case trace::StorageStep::recovery:
      return Aim::recovery;
    case trace::StorageStep::log_sync:
      return Aim::sync;
    case trace::StorageStep::log_roll:
      return Aim::log_roll;
    case trace::StorageStep::file_replace:
      return Aim::file_replace;
    case trace::StorageStep::replica_removal:
      return Aim::replica_removal;
  }
  return Aim::none;
}

Aim aim_of(const trace::ReplicaChanged& change) {
  switch (change.step) {
    case trace::ReplicaStep::fetching_image:
      return Aim::image_fetch;
    case trace::ReplicaStep::installing_image:
      return Aim::image_install;
    case trace::ReplicaStep::checkpointing:
      return Aim::checkpoint;
    case trace::ReplicaStep::promoted:
      return Aim::promotion;
    default:
      return Aim::none;
  }
}

Aim aim_of(const trace::HandoffDecided& decided) {
  if (decided.decision == trace::Decision::ended) return Aim::none;
  return decided.decision == trace::Decision::begun ? Aim::handoff_begun : Aim::handoff_decided;
}

Aim aim_of(const trace::LeadershipChanged& change) {
  return change.leader ? Aim::election : Aim::none;
}
Aim aim_of(const trace::Voted& /*vote*/) { return Aim::vote; }
Aim aim_of(const trace::Frozen& /*step*/) { return Aim::freeze; }
Aim aim_of(const trace::Thawed& /*step*/) { return Aim::thaw; }
Aim aim_of(const trace::Activated& /*step*/) { return Aim::activation; }
Aim aim_of(const auto& /*other*/) { return Aim::none; }

std::string host_of(NodeId node) { return "n" + std::to_string(node.value); }

PartitionId partition_in(const auto& event) {
  if constexpr (requires { event.partition; }) {
    return event.partition;
  } else if constexpr (requires { event.route; }) {
    return event.route.partition;
  } else if constexpr (requires { event.expected; }) {
    return event.expected.partition;
  } else {
    return {};
  }
}

bool acknowledges(const Operation& operation) {
  if (const auto* publish = operation.answered_as<call::Publish>()) {
    return !publish->answer.copies.empty() && publish->answer.stored();
  }
  if (const auto* settle = operation.answered_as<call::Settle>())
    return settle->reply == Reply::ack;
  const auto* execute = operation.answered_as<call::Execute>();
  return execute != nullptr && std::holds_alternative<Receipt>(execute->answer);
}

template <class Event>
constexpr bool kIsEvidence =
    std::is_base_of_v<trace::HandoffStep, Event> || std::is_same_v<Event, trace::Applied> ||
    std::is_same_v<Event, trace::Written> || std::is_same_v<Event, trace::HandoffDecided> ||
    std::is_same_v<Event, trace::Diverged> || std::is_same_v<Event, trace::LeadershipChanged>;

template <class Value>
std::uint64_t fold(std::uint64_t hash, const Value& value) {
  if constexpr (std::is_convertible_v<Value, std::string_view>) {
    return mix(hash, std::string_view(value));
  } else if constexpr (std::is_class_v<Value>) {
    return mix(hash, value.value);
  } else {
    return mix(hash, static_cast<std::uint64_t>(value));
  }
}

}  // namespace

std::string describe(const LogLine& line) {
  return fmt::format("{} {} {}", format_time(line.time), line.who, line.text);
}

std::string_view host_in(std::string_view who) {
  who.remove_prefix(who.rfind('@') + 1);
  // An MQTT device is named after its client's host.
  const bool device = who.starts_with('c') && who.size() > 1 && who[1] >= '0' && who[1] <= '9';
  return who.substr(0, who.find_first_of(device ? "./#-" : "./#"));
}

void Journal::keep_complaint(std::string_view who, std::string_view what) {
  constexpr std::size_t kKept = 1000;
  if (complaints_.size() == kKept) complaints_.pop_front();
  complaints_.push_back({world_.now(), std::string(who), std::string(what)});
}

std::optional<LogLine> Journal::last_note_of(std::string_view host, std::string_view job) const {
  std::optional<LogLine> last;
  for (const auto& [actor, line] : last_notes_) {
    if (host_in(actor) != host) continue;
    if (actor != host && job.ends_with(actor)) return line;
    if (!last || line.time > last->time) last = line;
  }
  return last;
}

void Journal::show(NodeId node, const trace::Event& event) {
  const std::string host = host_of(node);
  const auto concerned = [this](const auto& specific) {
    const PartitionId named = partition_in(specific);
    if constexpr (requires { specific.group; }) {
      PartitionId& known = partitions_[specific.group];
      return known = std::max(known, named);
    }
    return named;
  };
  print(host, trace::describe(event), std::visit(concerned, event));
  if (recording == nullptr) return;
  if (reports::concerns_ownership(event)) recording->reports.push_back({instant(), node, event});
  const auto* removal = std::get_if<trace::ReplicaChanged>(&event);
  if (removal != nullptr && removal->step == trace::ReplicaStep::removed &&
      led_[{node, removal->partition}] == removal->group) {
    end_spells(host, removal->partition);
  }
  const auto* change = std::get_if<trace::LeadershipChanged>(&event);
  if (change == nullptr) return;
  // A node may lead a handoff's source and its target at once.
  GroupId& led = led_[{node, change->partition}];
  if (change->leader || led == change->group) end_spells(host, change->partition);
  if (!change->leader) return;
  led = change->group;
  recording->spells.push_back({.host = host, .from = world_.now(), .partition = change->partition});
}

void Journal::end_spells(const std::string& host, std::optional<PartitionId> partition) {
  if (recording == nullptr) return;
  for (reports::Spell& spell : recording->spells) {
    if (spell.host != host || spell.partition != partition.value_or(spell.partition)) continue;
    spell.to = std::min(spell.to, world_.now());
  }
}

void Journal::note_down(const std::string& host) {
  note(host, "down");
  end_spells(host, std::nullopt);
  if (recording != nullptr) recording->spells.push_back({host, world_.now()});
}

void Journal::note_boot(const std::string& host, std::string_view what) {
  note(host, what);
  if (encounters != nullptr) encounters->note_start(host, world_.now());
  end_spells(host, std::nullopt);
}

void Journal::keep(NodeId node, const trace::Promised& promise) {
  promises_[{node, promise.group}][promise.candidate == NodeId() ? 0 : 1] =
      Report{world_.now(), node, promise};
}

void Journal::keep(NodeId node, const trace::Resumed& resumed) {
  for (const std::optional<Report>& promise : promises_[{node, resumed.group}]) {
    if (promise) evidence.reports.push_back(*promise);
  }
  evidence.reports.push_back({world_.now(), node, resumed});
}

void Journal::forget_promises(NodeId node) {
  std::erase_if(promises_, [node](const auto& each) { return each.first.first == node; });
}

void Journal::record(NodeId node, const trace::Event& event, bool counts) {
  if (printer_) show(node, event);
  hash_ = mix(hash_ + event.index(), node.value);
  std::visit(
      [&]<class Event>(const Event& specific) {
        specific.fields([&](std::string_view, const auto& value) { hash_ = fold(hash_, value); });
        if constexpr (std::is_same_v<Event, trace::ProbeHit>) {
          ++probes[static_cast<std::size_t>(specific.probe)];
          note_step(host_of(node), kProbeNames[static_cast<std::size_t>(specific.probe)]);
          if (specific.probe == Probe::live_batch_refused_for_link)
            evidence.mqtt.link_refusals.push_back(world_.now());
        } else if constexpr (std::is_same_v<Event, trace::Notice>) {
          if (specific.level != trace::Level::info) keep_complaint(host_of(node), specific.text);
        } else if constexpr (kIsEvidence<Event>) {
          if (counts) evidence.reports.push_back({world_.now(), node, event});
        } else if constexpr (std::is_same_v<Event, trace::Promised> ||
                             std::is_same_v<Event, trace::Resumed>) {
          if (counts) keep(node, specific);
        }
        const Aim step = aim_of(specific);
        if (step >= Aim::recovery) note_step(host_of(node), name(step));
        if (step != Aim::none && on_step) on_step({step, node, partition_in(specific)});
      },
      event);
}

void Journal::note(std::string_view who, std::string_view what) {
  hash_ = mix(mix(hash_, who), what);
  const std::string_view actor = who.substr(0, who.find_first_of("./#"));
  auto last = last_notes_.find(actor);
  if (last == last_notes_.end()) last = last_notes_.emplace(actor, LogLine()).first;
  last->second.time = world_.now();
  last->second.who = who;
  last->second.text = what;
  if (printer_) print(who, what);
}

void Journal::remark(std::string_view who, std::string_view what) const {
  if (printer_) print(who, what);
}

void Journal::track(const TrackingEvent& event) {
  if (recording != nullptr) recording->steps.push_back({instant(), event});
}

void Journal::incident(std::string_view who, const std::string& what) {
  note(who, what);
  if (recording != nullptr) recording->incidents.push_back({instant(), world_.now(), what});
}

Operation& Journal::invoke(std::string task, Call call) {
  History& history = evidence.history;
  history.push_back({history.size() + 1, std::move(task), std::move(call), now()});
  Operation& operation = history.back();
  if (std::holds_alternative<call::Publish>(operation.call))
    world_.idleness().keep_awake_until(world_.now() + kLiveDelay);
  hash_ = mix(hash_ + operation.call.index(), operation.task);
  if (printer_) {
    print(operation.task, fmt::format("#{} {}", operation.number, describe_call(operation)), {},
          operation.number);
  }
  return operation;
}

void Journal::complete(Operation& operation, std::optional<Error> error) {
  operation.completed = now();
  operation.error = std::move(error);
  if (auto* subscribe = std::get_if<call::Subscribe>(&operation.call);
      subscribe && !operation.error) {
    const auto host = std::ranges::find(world_.hosts(), operation.host(), &Host::name);
    subscribe->answered_by = world_.fabric().just_heard(host->id());
  }
  const std::string result = describe_result(operation);
  hash_ = mix(hash_ + operation.number, result);
  if (printer_) {
    print(operation.task, fmt::format("#{} -> {}", operation.number, result), {}, operation.number);
  }
  if (on_step && acknowledges(operation)) on_step({Aim::acknowledgement});
}

void Journal::print(std::string_view who, std::string_view what, PartitionId partition,
                    std::uint64_t operation) const {
  printer_({world_.scheduler().events(), world_.now(), std::string(who), std::string(what),
            partition, operation});
}

}  // namespace weir::sim
