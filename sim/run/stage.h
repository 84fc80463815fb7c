#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sim/deployment/rollout.h"
#include "sim/hosts/application.h"
#include "sim/hosts/cluster.h"
#include "sim/hosts/damage.h"
#include "sim/hosts/program_host.h"
#include "sim/mqtt/absentee.h"
#include "sim/mqtt/device.h"
#include "sim/plan/plan.h"
#include "sim/run/failover.h"
#include "sim/run/halt.h"
#include "sim/run/journal.h"

namespace weir::sim {

class HttpClient;
class KafkaMember;
class KafkaProducer;

/// A state whose creation has been confirmed.
struct LiveState {
  const StatePlan* plan = nullptr;
  StateInfo as_created;
  /// What its administrator has been told so far.
  bool upgraded = false;
  bool retired = false;
};

/// A stream or a queue whose creation has been confirmed. It stays while it is made again.
struct LiveDestination {
  const DestinationPlan* plan = nullptr;
  Life life;
  /// As they were created.
  std::vector<PartitionInfo> partitions;
};

/// The world of one run and everyone in it.
struct Stage {
  /// Bounds the evidence too.
  static constexpr std::uint64_t kMaxEvents = 10'000'000;
  static constexpr std::uint64_t kMaxEventsAtOneTime = 500'000;

  Stage(const Plan& script, Printer printer, Deployed deployed);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  /// Processes refer to the members below, so they go first.
  ~Stage() { world.shut_down(); }

  /// As `World::run_until`, but a run that goes round in circles fails.
  bool run_until(auto&& done, Duration patience) {
    Duration time = world.now();
    std::uint64_t at_this_time = 0;
    const auto watched = [&] {
      at_this_time = std::exchange(time, world.now()) == world.now() ? at_this_time + 1 : 0;
      if (at_this_time > kMaxEventsAtOneTime || world.scheduler().events() > kMaxEvents)
        throw endless_loop();
      const std::uint64_t next = world.scheduler().events() + 1;
      *pulse = next;
      if (next == halt.event && halt.reached) std::exchange(halt.reached, nullptr)();
      failovers.look(*this);
      return done();
    };
    return world.run_until(watched, patience);
  }
  [[nodiscard]] Failure endless_loop();

  /// The operator's client for a namespace. It shares the network's faults and never crashes.
  Application& administrator(const std::string& namespace_name);
  /// The nodes, and the instances of the deployment's processes.
  std::vector<Machine*> machines();
  /// A step with the node, client or process whose event is running.
  [[nodiscard]] Step step_here(Aim aim);
  /// Empty if the step is nobody's.
  [[nodiscard]] std::string_view host_of(const Step& step);
  /// Tells the faults that wait for a step.
  void take_step(const Step& step) const {
    if (journal.on_step) journal.on_step(step);
  }
  /// The same for the running task's handling of a message.
  void tell_handling(Aim aim, const Message& message);
  /// Keeps a job from ending while its client may still be killed, since only a job that has not
  /// ended is started again.
  void outlast_faults(Session& session) const {
    while (!faults_over || rollout.upgrading) session.sleep(kRetryPause);
  }
  /// How long it is until a time of the plan. Nothing if faults have held the caller up past it.
  [[nodiscard]] Duration until(Duration planned) const {
    return std::max(origin + planned - world.now(), Duration());
  }
  /// The plan's clients and the administrators.
  std::vector<Application*> applications();
  /// The partitions of the namespace's streams whose creation has been confirmed.
  [[nodiscard]] std::vector<PartitionName> partitions(const std::string& namespace_name) const;
  /// Likewise its queues.
  [[nodiscard]] std::vector<StreamName> queues(const std::string& namespace_name) const;
  /// The last that an operator has asked for.
  [[nodiscard]] const Era& era(const StreamName& destination) const {
    return journal.evidence.destinations.at(destination).eras.back();
  }
  /// Whether all the plan's destinations and states are known to exist, and to stay.
  [[nodiscard]] bool destinations_exist() const {
    return created.size() == journal.evidence.destinations.size() && recreations == 0 &&
           states.size() == plan.states.size() && logs_exist() && front_ends_exist() && users_exist;
  }
  [[nodiscard]] bool logs_exist() const { return !plan.has_logs() || !logs.empty(); }
  [[nodiscard]] bool front_ends_exist() const {
    return (!fleet.empty() || !plan.has(Workload::device)) &&
           (!topics.empty() || !plan.has_kafka()) && (!web.empty() || !plan.has(Workload::http));
  }

  const Plan& plan;
  World world;
  Journal journal;
  Rollout rollout;
  Cluster cluster;
  Damage damage{cluster, /*moving=*/plan.replaces_nodes()};
  std::deque<ProgramHost> programs;
  std::deque<Application> clients;
  std::deque<Application> administrators;

  std::map<StreamName, LiveDestination> created;
  /// By name, the operators' jobs that are to change it. Only the first may.
  std::map<StreamName, std::deque<const Session*>> editors;
  /// How many are about to be deleted and created again, or to get new partitions.
  int recreations = 0;
  /// By namespace, every first publish of an id: what there is to repeat and to look up.
  std::map<std::string, std::vector<const Operation*>> identified;
  std::map<std::string, LiveState> states;
  /// The same for commands.
  std::vector<const Operation*> identified_commands;
  /// The last token that any task wrote to each register, or saw there.
  std::map<RegisterName, Token> rumours;
  /// The partitions of `kLogStreams` and of the deployment's destinations, as they were created.
  std::vector<PartitionInfo> logs;
  /// Likewise those of `kFleetDestinations`, `kKafkaDestinations` and `kWebDestinations`.
  std::vector<PartitionInfo> fleet;
  std::vector<PartitionInfo> topics;
  std::vector<PartitionInfo> web;
  /// Every MQTT device; the plan's, with their clients; and the records of the simulator's own.
  std::deque<DeviceMemory> devices;
  std::vector<std::pair<DeviceMemory*, Application*>> device_hosts;
  std::deque<MqttSubscriber> visitors;
  std::deque<AbsenteeMemory> absentees;
  std::vector<std::pair<AbsenteeMemory*, Application*>> absentee_hosts;
  std::vector<std::shared_ptr<KafkaProducer>> kafka_producers;
  std::vector<std::shared_ptr<KafkaMember>> kafka_members;
  std::vector<std::shared_ptr<HttpClient>> http_clients;
  /// By consumer and token, how often the handler was about to throw for no reason.
  std::map<std::pair<std::string, std::string>, std::uint32_t> stumbles;
  /// The nodes whose drain, or removal, has been confirmed.
  std::set<NodeId> drained;
  std::set<NodeId> removed;
  /// By the name of a process, or of the broker.
  std::map<std::string, std::vector<std::string>> addresses;
  /// When the plan's times begin to count.
  Duration origin{};
  /// The latest that has come, if any.
  const Fork* fork = nullptr;
  Duration skipped{};
  std::uint64_t tokens = 0;
  bool users_exist = !plan.secured;
  std::uint64_t faults_fired = 0;
  bool faults_over = false;
  FailoverWatch failovers;
  Halt halt;
};

}  // namespace weir::sim
