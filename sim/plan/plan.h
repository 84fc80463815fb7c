#pragma once

// Everything that a run depends on, besides the code. docs/simulator.md describes the saved form.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/node/config.h"
#include "sim/plan/names.h"
#include "sim/world/drive.h"
#include "sim/world/link.h"
#include "sim/world/processor.h"
#include "weir/client.h"

namespace weir::sim {

class Deployment;

/// What a queue has beyond a stream of one partition.
struct QueueRules {
  Duration ack_timeout = QueueOptions().ack_timeout;
  std::uint32_t max_deliveries = 0;
  std::uint64_t max_messages = 0;
  WhenFull when_full = WhenFull::refuse;
};

/// A stream or a queue.
struct DestinationPlan {
  std::string namespace_name = "default";
  StreamOptions options;
  /// Zero means before the workload begins.
  Duration create_at{};
  std::optional<QueueRules> queue{};
};

struct QueuePlan : DestinationPlan {
  QueuePlan() { queue.emplace(); }
};

/// A state in the default namespace, which runs one of the programs of sim/workloads/registers.h.
struct StatePlan {
  /// It is created under version 1 of its program, before the workload begins.
  StateOptions options;
  std::uint32_t keys = 1;
  /// When it is upgraded to version 2, and how long after that version 1 is retired. Zero is never.
  Duration upgrade_at{};
  Duration retire_after{};
};
inline constexpr const char* kStateNamespace = "default";

/// A consumer in the default namespace, with one handler. Every `track` task runs all of them.
struct ConsumerPlan {
  std::string name;
  Feed feed = Feed::event;
  std::uint32_t threads = 1;
  std::uint32_t max_fetch_size = 1024;
  Duration max_wait = std::chrono::seconds(60);
  bool single_tracker = false;
  /// The broker leaves out the messages that the handler does not take.
  bool filtered = false;
  /// The handler's longest sleep between two steps, and how often it throws there.
  Duration effort{};
  std::uint32_t stumble_percent = 0;
  Duration retry_pause{};
  /// Its steps: it calls `once`, publishes an event and a command, and uses the state.
  bool once = false;
  bool publishes = false;
  StateUse access = StateUse::none;
};
/// A plan with consumers has these streams too.
inline constexpr auto kLogStreams = words("$event", "$command", "$query", "$result", "$error");
/// A deployment also has this, for its timers.
inline constexpr const char* kSchedule = "$schedule";

/// A plan with MQTT devices has these too, in the default namespace: their session store, a stream
/// of all that they publish, and a queue.
inline constexpr const char* kSessionStore = "$mqtt";
inline constexpr const char* kDeviceStream = "mqtt-log";
inline constexpr const char* kDeviceQueue = "mqtt-jobs";
inline constexpr auto kFleetDestinations = words(kSessionStore, kDeviceStream, kDeviceQueue);

/// The settings of the nodes' MQTT front ends, which run if the plan has devices.
struct MqttPlan {
  Duration timeout = std::chrono::seconds(30);
  std::uint32_t max_in_flight = 32;
};

/// A plan with Kafka's clients has these too, in the default namespace: the partition of their
/// groups, their topic, and another stream that is bound to it.
inline constexpr const char* kKafkaGroups = "$kafka";
inline constexpr const char* kKafkaTopic = "kafka.log";
inline constexpr const char* kKafkaCopies = "kafka-copies";
inline constexpr auto kKafkaDestinations = words(kKafkaGroups, kKafkaTopic, kKafkaCopies);
/// Of each of the two streams.
inline constexpr std::int32_t kKafkaPartitions = 2;

/// The timeout of the nodes' Kafka front ends, which run if the plan has their clients, and the
/// size of the topic's segments.
struct KafkaPlan {
  Duration timeout = std::chrono::seconds(20);
  std::uint64_t segment_bytes = StreamOptions().segment_bytes;
};

/// A plan with HTTP's clients has these too, in the default namespace, each with two partitions: a
/// stream of all that they publish, a queue and a state.
inline constexpr const char* kWebStream = "web-log";
inline constexpr const char* kWebQueue = "web-jobs";
inline constexpr const char* kWebState = "web-registers";
inline constexpr auto kWebDestinations = words(kWebStream, kWebQueue, kWebState);
inline constexpr std::uint32_t kWebPartitions = 2;

/// A task of a client. It works in rounds, and draws the details of each from its own stream.
struct TaskPlan {
  Workload workload = Workload::produce;
  /// Names its random stream, so that it does the same when other tasks are removed.
  std::uint32_t salt = 0;
  std::uint32_t rounds = 1;
  /// How long it waits before its first round.
  Duration start{};
  /// The longest rest before a round.
  Duration rest{};
  /// The most publishes or commands that a round has in flight, or a worker's prefetch.
  std::uint32_t pipeline = 1;
  std::uint32_t max_payload_bytes = 0;
  std::uint32_t key_percent = 0;
  /// For a Kafka producer, the chance that it is idempotent.
  std::uint32_t id_percent = 0;
  /// The share of repeats that carry other data.
  std::uint32_t conflict_percent = 0;
  /// How often a worker does other than acknowledge, an inspector purges, or a subscriber leaves.
  /// Likewise an instance stops, a consumer is reset, or a message is one that handlers refuse.
  std::uint32_t mischief_percent = 0;
  /// A subscriber's, or a device's.
  std::vector<std::string> filters{};
  std::string share{};
  /// It stops receiving for this long, once. An instance joins this late, and a device stays away.
  Duration stall{};
  /// The deployment's application that an `instance` runs, or the workload of a `custom` task.
  std::string name{};
  /// Of a device's filters.
  std::uint32_t qos = 0;
  /// The share of a producer's messages that repeat an earlier id, among its new ones.
  std::uint32_t repeat_percent = 0;
  /// A producer's payloads have at least this size, as far as the limit on messages allows.
  std::uint32_t min_payload_bytes = 0;
  /// How many different keys a producer uses.
  std::uint32_t keys = 6;
  /// The share of a `query` task's rounds that list a page of a state's keys.
  std::uint32_t list_percent = 0;
  /// The shares of a device's messages that go to drawn retained topics, and that expire.
  std::uint32_t retain_percent = 0;
  std::uint32_t expiry_percent = 0;
  /// How many MQTT clients that are mostly away run beside a device.
  std::uint32_t absentees = 0;
  /// A device leaves for good after its last round.
  bool dies = false;
  /// It does this many more if a fork comes before its end.
  std::uint32_t spare_rounds = 0;
};

struct ClientPlan {
  /// Its servers are the plan's nodes.
  ClientOptions options;
  std::vector<TaskPlan> tasks;
  /// How many places the list of servers is turned, so that clients begin at different nodes.
  std::uint32_t rotation = 0;
};

/// Each kind reads the fields that concern it.
struct FaultPlan {
  FaultKind kind = FaultKind::crash;
  std::uint32_t salt = 0;
  /// When it fires or, if it is aimed, begins to wait for its step.
  Duration at{};
  Duration lasts{};
  Aim aim = Aim::none;
  /// How many such steps it lets pass, and how long after the next one it fires.
  std::uint32_t skip = 0;
  Duration lag{};
  /// Only the steps of the catalog's own partition count.
  bool on_catalog = false;
  /// None means the node that took the step, or else a leader. For a handoff, the new replicas.
  std::vector<NodeId> nodes{};
  /// In place of that first choice, it hits the node that leads the catalog.
  bool hits_controller = false;
  /// A client's number, from 1. It takes the place of the nodes. In a deployment, a client's fault
  /// that is aimed at a handler's step and names none hits the client that took the step.
  std::uint32_t client = 0;

  Shape shape = Shape::whole;
  /// The chance that an unsynced sector or directory change survives a power cut.
  std::uint32_t keep_percent = 0;
  /// The longest extra delay of a packet or a disk operation, or the jump of a wall clock.
  Duration by{};
  std::int32_t drift_ppm = 0;
  std::string namespace_name{};
  /// A stream, queue or state. A fault of nodes that lists none hits that partition's leader.
  std::string stream{};
  std::uint32_t partition = 0;
  Change change = Change::join;
  FileClass files = FileClass::segment;
  /// What a full disk has left.
  std::uint64_t free_bytes = 0;
  Edit edit = Edit::bind;
  std::vector<std::string> filters{};
  /// The new limits: the first two for a stream, the third for a queue.
  Duration retention{};
  std::uint64_t max_bytes = 0;
  QueueRules rules{};
  /// One of the deployment's fakes.
  std::string service{};
  /// For `Edit::set_receipts`. Zero is none.
  Duration receipt_window{};
  std::uint32_t receipt_capacity = 0;
  /// One of the deployment's processes, which takes the place of the nodes. With no `instances` it
  /// hits the one that took the step, or else any.
  std::string process{};
  std::vector<std::uint32_t> instances{};
  /// It hits whoever took the step, be that a node, a client or a process.
  bool hits_cause = false;
  /// Only steps count that concern this payload type, fake or mark, and this key or call.
  std::string subject{};
  std::string key{};
  /// The run may pass although it never takes effect.
  bool optional = false;

  /// Whether its victim is the leader of `stream`.
  [[nodiscard]] bool hits_leader() const {
    return !stream.empty() && !changes_destination(kind) && nodes.empty() && client == 0;
  }
};

/// The instances of one of the deployment's processes.
struct ProcessPlan {
  std::string name;
  std::uint32_t count = 1;
};

/// A spell in which no task begins a round.
struct Lull {
  Duration at{};
  Duration lasts{};
};

/// From this time since the world began, a run goes another way: all random streams give other
/// numbers, and each fault that has yet to fire is left out with a chance.
struct Fork {
  Duration at{};
  std::uint32_t salt = 0;
  std::uint32_t drop_percent = 0;
  /// The tasks' later rests are this many times shorter than their plans say.
  std::uint32_t haste = 1;
  /// The faults go on for at least this long after it.
  Duration lasts{};
};

struct Plan {
  static constexpr std::uint32_t kVersion = 2;
  static constexpr std::uint32_t kMaxNodes = 7;
  static constexpr std::uint32_t kMaxReplicas = 5;

  std::string scenario;
  std::uint64_t seed = 0;
  /// Another value gives every random stream of the run other numbers.
  std::uint32_t salt = 0;
  /// The scenario's. It is code, so a saved plan does not have it.
  std::function<void(Deployment&)> deploy{};

  /// The founders. A deployment that needs no broker has none.
  std::uint32_t nodes = 1;
  /// Further nodes, numbered after the founders. Each is off until a `membership` fault starts it.
  std::uint32_t spares = 0;
  /// By node. Those beyond the end declare none.
  std::vector<std::string> zones;
  NetworkSpeed network;
  DiskSpeed disk;
  /// Of each node. Clients compute in no time.
  ProcessorSpeed processor{};
  node::Tuning tuning;
  /// Nodes with even numbers double all but `senders` in `tuning.table`, and cache no pages.
  bool mixed_tables = false;
  /// Each time a node starts again, it has some of its sizes halved.
  bool retunes = false;
  node::Limits limits;
  MqttPlan mqtt;
  KafkaPlan kafka;
  std::vector<DestinationPlan> streams;
  std::vector<QueuePlan> queues;
  std::vector<StatePlan> states;
  std::vector<ConsumerPlan> consumers{};
  std::vector<std::string> topics;
  std::vector<ClientPlan> clients;
  std::vector<ProcessPlan> processes{};
  /// When the deployment's upgrade begins. Zero is never.
  Duration upgrade_at{};

  /// When the faults end. Times count from the moment that the first streams exist.
  Duration duration = std::chrono::seconds(1);
  /// In the order of time.
  std::vector<Lull> lulls{};
  std::vector<FaultPlan> faults;
  /// The faults go on beyond `duration` until each that is not optional has fired, and lasted.
  bool directed = false;
  std::vector<Fork> forks{};
  /// The probes and marks that the run must reach.
  std::vector<std::string> reaches{};
  /// The faults' times count from the first boot instead, so that they can hit the founding.
  bool faults_from_boot = false;
  /// These stay broken when the faults end, as far as every group keeps a quorum.
  std::vector<NodeId> left_down;
  Breakage left_as = Breakage::off;
  /// Every node loses power before the streams are read for the last time.
  bool final_power_cut = false;
  /// Damage goes beyond what the cluster can survive. It may then stop, and is judged only by what
  /// it has answered.
  bool safety_only = false;
  /// Each client is a user, known by its certificate, with just the rights that its tasks need.
  bool secured = false;
  /// When an operator begins a backup, which is restored at the end. Zero is never.
  Duration backup_at{};
  /// The operator takes the directories of these nodes instead, as they are at that moment.
  std::vector<NodeId> backup_nodes{};

  [[nodiscard]] std::uint32_t all_nodes() const { return nodes + spares; }
  /// Whether its clients, once the faults have ended, have anything to write to.
  [[nodiscard]] bool has_closing_writes() const {
    return !clients.empty() && !(streams.empty() && queues.empty() && states.empty());
  }
  /// Its faults, the rounds of its tasks, the nodes left down, the closing writes and the final
  /// power cut.
  [[nodiscard]] std::uint64_t steps() const;
  /// The queues, and then the streams.
  [[nodiscard]] std::vector<const DestinationPlan*> destinations() const;
  [[nodiscard]] bool has(FaultKind kind) const;
  [[nodiscard]] bool has(Workload workload) const;
  /// Whether it needs a deployment.
  [[nodiscard]] bool deploys() const;
  [[nodiscard]] bool has_broker() const { return nodes > 0; }
  [[nodiscard]] bool has_logs() const { return !consumers.empty() || (deploys() && has_broker()); }
  [[nodiscard]] bool has_mqtt() const { return has(Workload::device) || has(Workload::own_device); }
  /// The duration without the lulls.
  [[nodiscard]] Duration busy() const;
  [[nodiscard]] bool has_kafka() const {
    return has(Workload::kafka_produce) || has(Workload::kafka_consume);
  }
  [[nodiscard]] bool damages_files() const;
  /// Whether a node can be down for long enough to be replaced.
  [[nodiscard]] bool replaces_nodes() const;
  /// Whether the controller may begin handoffs of its own.
  [[nodiscard]] bool reshapes_cluster() const;
};

/// Checks that the parts of a plan fit together, and with its deployment if it has been given one.
Result<void> validate(const Plan& plan);

/// The name of the host of one of a process's instances.
std::string host_of(const std::string& process, std::uint32_t index);

/// The kind and the fields that are set, on one line.
std::string describe(const FaultPlan& fault);

}  // namespace weir::sim
