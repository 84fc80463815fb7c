#include "sim/run/recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "sim/checks/meanings.h"

namespace weir::sim {
namespace {

using reports::Station;

/// Counts the messages that went each way, by what the plan's clients saw.
class Surveyor {
 public:
  Surveyor(const Evidence& evidence, reports::Traffic& traffic)
      : evidence_(evidence), traffic_(traffic) {}

  void survey() {
    for (const Operation& operation : evidence_.history) {
      if (!operation.answered()) continue;
      std::visit([&](const auto& call) { add(operation, call); }, operation.call);
    }
  }

 private:
  [[nodiscard]] const DestinationPlan* settings_of(const StreamName& name) const {
    const auto found = evidence_.destinations.find(name);
    if (found == evidence_.destinations.end()) return nullptr;
    const auto created = std::ranges::find_if(
        found->second.eras, [](const Era& era) { return era.settings.has_value(); });
    return created == found->second.eras.end() ? nullptr : &*created->settings;
  }

  [[nodiscard]] Station station_of(const StreamName& name) const {
    const DestinationPlan* settings = settings_of(name);
    const bool queue = settings != nullptr && settings->queue;
    return {name.namespace_name, queue ? Station::Kind::queue : Station::Kind::stream, name.name};
  }

  void add_copy(const Operation& operation, const std::string& topic,
                const StreamName& destination) {
    std::string binding;
    const auto timeline = evidence_.destinations.find(destination);
    if (timeline == evidence_.destinations.end()) return;
    for (const Era& era : timeline->second.during(Moment{}, operation.completed)) {
      if (!era.settings) continue;
      for (const std::string& filter : era.settings->options.bindings) {
        if (matches_any({filter}, topic)) binding = filter;
      }
    }
    traffic_.add({destination.namespace_name, Station::Kind::topic, topic}, station_of(destination),
                 binding);
  }

  void add(const Operation& operation, const call::Publish& publish) {
    const Station topic{publish.namespace_name, Station::Kind::topic, publish.message.topic};
    ++traffic_.published[topic];
    for (const Copy& copy : publish.answer.copies) {
      const auto* stored = std::get_if<Stored>(&copy.outcome);
      if (stored == nullptr || stored->replayed) continue;
      add_copy(operation, topic.name, {publish.namespace_name, copy.destination});
    }
  }

  void add_reading(const Operation& operation, const PartitionName& partition, const auto& messages,
                   std::string_view role, const std::string& verb) {
    for (const auto& each : messages) {
      // No client publishes a dead letter, so it shows only once it is read.
      if (each.message.topic.starts_with("$dead/") &&
          dead_letters_.emplace(partition, each.offset).second) {
        add_copy(operation, each.message.topic, partition.stream);
      }
      if (operation.task.starts_with("audit")) continue;
      traffic_.add(station_of(partition.stream),
                   {partition.stream.namespace_name, Station::Kind::reader,
                    fmt::format("{} on {}", role, operation.host())},
                   verb);
    }
  }

  void add(const Operation& operation, const call::Fetch& fetch) {
    add_reading(operation, fetch.partition, fetch.answer, "readers", "read");
  }
  void add(const Operation& operation, const call::Take& take) {
    add_reading(operation, {take.queue}, take.answer, "workers", "delivered");
  }

  void add(const Operation& /*operation*/, const call::Receive& receive) {
    const auto& opening = evidence_.opening<call::Subscribe>(receive.subscription);
    const SubscribeOptions& options = opening.options;
    const std::string name = options.share.empty()
                                 ? fmt::format("{}", fmt::join(options.filters, ", "))
                                 : "group " + options.share;
    // Each topic would otherwise have a line to each subscriber.
    const Station live{opening.namespace_name, Station::Kind::live, "live delivery"};
    for (const Message& message : receive.answer) {
      traffic_.add({opening.namespace_name, Station::Kind::topic, message.topic}, live, {});
      traffic_.add(live, {opening.namespace_name, Station::Kind::subscription, name}, {});
    }
  }

  void add_use(const Operation& operation, const std::string& state, const std::string& verb) {
    if (operation.task.starts_with("audit")) return;
    traffic_.add({kStateNamespace, Station::Kind::sender, std::string(operation.host())},
                 {kStateNamespace, Station::Kind::state, state}, verb);
  }
  void add(const Operation& operation, const call::Execute& execute) {
    if (std::holds_alternative<Receipt>(execute.answer))
      add_use(operation, execute.instruction.target.state, "commands");
  }
  void add(const Operation& operation, const call::Query& query) {
    add_use(operation, query.target.state, "queries");
  }
  void add(const Operation& /*operation*/, const auto& /*other*/) {}

  const Evidence& evidence_;
  reports::Traffic& traffic_;
  std::set<std::pair<PartitionName, Offset>> dead_letters_;
};

reports::Exchange exchange_of(const Operation& operation, const std::optional<Failure>& failure) {
  reports::Exchange exchange{{operation.invoked.time, operation.invoked.order},
                             std::nullopt,
                             std::string(operation.host()),
                             fmt::format("#{} {}", operation.number, describe_call(operation)),
                             fmt::format("#{} {}", operation.number, describe_result(operation)),
                             operation.status() == Status::ok};
  if (operation.completed != kNever)
    exchange.completed = {operation.completed.time, operation.completed.order};
  const auto shows_it = [line = failure ? describe(operation) : ""](const std::string& proof) {
    return proof.ends_with(line);
  };
  exchange.proves = failure && std::ranges::any_of(failure->proof, shows_it);
  return exchange;
}

}  // namespace

void name_partitions(Stage& stage) {
  stage.journal.evidence.partition_names.merge(stage.cluster.partition_names());
}

Printer recording_printer(reports::Recording& recording, Printer next) {
  return [&recording, next = std::move(next)](const reports::TraceLine& line) {
    if (recording.lines.size() < reports::Recording::kMaxLines) recording.lines.push_back(line);
    if (next) next(line);
  };
}

void complete_recording(Stage& stage, const Injector& injector,
                        const std::optional<Failure>& failure) {
  reports::Recording& recording = *stage.journal.recording;
  recording.source = fmt::format("{}, seed {}", stage.plan.scenario, stage.plan.seed);
  if (failure) {
    recording.failure = {failure->check, failure->message, std::string(promise_of(failure->check)),
                         failure->proof, failure->logged};
    if (!failure->site.empty()) recording.failure->proof.push_back("expected in " + failure->site);
  }
  recording.end = stage.world.now();
  for (const Server& server : stage.cluster.servers()) {
    if (server.started()) recording.nodes.push_back(server.host().name());
  }
  for (const ProgramHost& program : stage.programs)
    recording.nodes.push_back(program.host().name());
  recording.partition_names = stage.journal.evidence.partition_names;
  recording.exchanges = stage.rollout.own_calls;
  for (const ActiveFault& active : injector.active_faults()) {
    if (std::optional<reports::Incident> incident = active.incident()) {
      recording.incidents.push_back(std::move(*incident));
    }
  }
  for (const Operation& operation : stage.journal.evidence.history) {
    recording.exchanges.push_back(exchange_of(operation, failure));
  }
  Surveyor(stage.journal.evidence, recording.traffic).survey();
}

}  // namespace weir::sim
