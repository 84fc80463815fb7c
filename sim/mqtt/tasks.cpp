#include "sim/mqtt/tasks.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "sim/checks/protocols/mqtt_ledger.h"
#include "sim/mqtt/topics.h"
#include "sim/workloads/pace.h"
#include "sim/workloads/workloads.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFleetPoll = 100ms;
/// A device with this many unfinished messages publishes no more.
constexpr std::size_t kMaxUnfinished = 48;
constexpr std::array kSharedTopics{"mqtt/data/a", "mqtt/data/a", "mqtt/data/b", "mqtt/shared",
                                   kDeviceJobs.data()};

DeviceMemory& add_device(Stage& stage, MqttSubscriber& record, std::uint32_t salt) {
  DeviceMemory& memory =
      stage.devices.emplace_back(DeviceMemory{record, stage.world.rng("device", salt), {}});
  record.v5 = memory.speech.v5 = memory.rng.percent(50);
  return memory;
}

Device& run_device(Stage& stage, const Application& client, DeviceMemory& memory) {
  Process& process = *client.process();
  return memory.running != nullptr
             ? *memory.running
             : process.make<Device>(process, stage.journal, stage.plan, memory);
}

Absentee& run_absentee(Stage& stage, const Application& client, AbsenteeMemory& memory) {
  Process& process = *client.process();
  return memory.running != nullptr
             ? *memory.running
             : process.make<Absentee>(process, stage.journal, stage.plan, memory);
}

AbsenteeMemory& add_absentee(Stage& stage, std::string name, Rng rng) {
  constexpr std::array kExpiries{1s, 2s, kLongSession, kLongSession};
  AbsenteeMemory& memory = stage.absentees.emplace_back(AbsenteeMemory{std::move(name), rng});
  memory.speech.v5 = memory.rng.percent(60);
  memory.qos = memory.rng.percent(50) ? 1 : 2;
  memory.expiry = memory.speech.v5 ? memory.rng.pick(kExpiries) : kLongSession;
  memory.visits = static_cast<std::uint32_t>(1 + memory.rng.below(4));
  return memory;
}

/// The operator is a user of the same namespace as the device's.
void start_namesake(Stage& stage, const std::string& device, std::uint32_t salt) {
  Application& other = stage.administrator(kStateNamespace);
  other.start("namesake-" + device, [&stage, &other, device, salt](Session& session) {
    Rng rng = stage.world.rng("namesake", salt);
    session.sleep(rng.between({}, stage.plan.duration));
    const NodeId node(1 + rng.below(stage.plan.nodes));
    const auto line =
        borrow_client_id(*other.process(), stage.journal, node, device, rng.percent(50));
    session.sleep(300ms);
  });
}

void await_marker(Session& session, Device& device, const DeviceMemory& memory) {
  for (; !memory.marker_came; session.sleep(kFleetPoll)) {
    // The first marker may have been refused.
    if (memory.outbox.empty() && memory.record.subscribed != kNever) device.send_marker();
  }
}

/// Connects a temporary device, which collects what its filters bring and then leaves.
const MqttSubscriber& visit(Stage& stage, Session& session, const Application& client,
                            std::vector<std::string> filters) {
  MqttSubscriber& record = stage.visitors.emplace_back(
      MqttSubscriber{fmt::format("visitor{}", stage.visitors.size() + 1), std::move(filters), 1});
  DeviceMemory& memory = add_device(stage, record, 0);
  Device& device = run_device(stage, client, memory);
  await_marker(session, device, memory);
  device.retire();
  return record;
}

void publish_natively(Stage& stage, Session& session, const std::string& topic) {
  MqttPublish& record = record_publish(stage.journal, {.topic = topic, .qos = 2, .sends = 1});
  stage.journal.note(session.task(), fmt::format("publishes {} to {}", record.token, topic));
  const Result<Acknowledgement> answer =
      session.client().publish({.topic = topic, .payload = record.token}).get();
  if (!answer) return;
  record.for_storage = answer->stored();
  record.for_sessions = std::ranges::any_of(answer->copies, [](const Copy& copy) {
    return copy.destination == kSessionStore && std::holds_alternative<Stored>(copy.outcome);
  });
  if (record.for_sessions) record.acknowledged = stage.journal.now();
}

/// A device's task. The object lives outside the client's process, and goes on after a crash.
class DeviceTask {
 public:
  DeviceTask(Stage& stage, Application& client, const TaskPlan& task, DeviceMemory& memory,
             std::vector<AbsenteeMemory*> absentees)
      : stage_(stage),
        client_(client),
        task_(task),
        memory_(memory),
        absentees_(std::move(absentees)),
        pace_(stage, task) {
    while (task.retain_percent > 0 && retained_topics_.size() < 4) {
      retained_topics_.push_back(draw_retained_topic(pace_.rng, memory.record.name));
    }
  }

  void operator()(Session& session) {
    Rng& rng = pace_.rng;
    for (AbsenteeMemory* absentee : absentees_) run_absentee(stage_, client_, *absentee);
    if (memory_.record.died) return;
    Device& device = run_device(stage_, client_, memory_);
    while (pace_.next_round(session)) {
      if (task_.stall > 0s && ++rounds_ == (task_.rounds + 2) / 3) {
        device.leave(rng.percent(50) ? Device::Exit::silent : Device::Exit::abrupt, task_.stall);
      }
      if (task_.expiry_percent > 0 && rng.below(task_.rounds) == 0) {
        device.dawdle(rng.between(1s, 3s));
      }
      if (rng.percent(8)) publish_natively(stage_, session, rng.pick(kSharedTopics));
      for (auto left = 1 + rng.below(task_.pipeline);
           left > 0 && memory_.outbox.size() < kMaxUnfinished; --left) {
        publish(device);
      }
      if (!rng.percent(task_.mischief_percent)) continue;
      // Waits just long enough to leave while the device's exchanges are under way.
      const Plan& plan = stage_.plan;
      session.sleep(rng.between({}, 8 * plan.network.latency + 4 * plan.disk.sync));
      const auto exit = static_cast<Device::Exit>(rng.below(4));
      device.leave(exit, rng.percent(25) ? rng.between({}, 4 * task_.rest) : Duration());
    }
    if (!task_.dies) return;
    // It takes unacknowledged messages with it.
    device.dawdle(1h);
    session.sleep(rng.between({}, 1s));
    device.die(rng.percent(50));
  }

 private:
  void publish(Device& device) {
    Rng& rng = pace_.rng;
    const std::size_t padding = rng.below(task_.max_payload_bytes + 1);
    if (rng.percent(10)) {
      return device.publish(
          {.topic = "mqtt/state/" + memory_.record.name, .qos = 1, .retain = true}, padding);
    }
    if (task_.retain_percent > 0 && rng.percent(task_.retain_percent)) {
      return publish_retained(device, padding);
    }
    const auto qos = static_cast<unsigned>(rng.percent(15) ? 0 : 1 + rng.below(2));
    MqttPublish wish{.topic = rng.pick(kSharedTopics), .qos = qos};
    if (task_.expiry_percent > 0 && rng.percent(task_.expiry_percent)) {
      constexpr std::array kExpiries{1s, 1s, 2s, 4s, 1'000'000s};
      wish.expiry = rng.pick(kExpiries);
    }
    device.publish(std::move(wish), padding);
  }

  void publish_retained(Device& device, std::size_t padding) {
    Rng& rng = pace_.rng;
    MqttPublish wish{.topic = rng.pick(retained_topics_), .retain = true};
    wish.qos = static_cast<unsigned>(rng.below(3));
    wish.erases = rng.percent(20);
    // A message that is sent again could otherwise replace its successor.
    const auto precedes = [&wish](const auto& each) { return each.note.topic == wish.topic; };
    if (std::ranges::none_of(memory_.outbox, precedes)) device.publish(std::move(wish), padding);
  }

  Stage& stage_;
  Application& client_;
  const TaskPlan& task_;
  DeviceMemory& memory_;
  std::vector<AbsenteeMemory*> absentees_;
  Pace pace_;
  std::vector<std::string> retained_topics_;
  std::uint32_t rounds_ = 0;
};

void await_empty_queue(Stage& stage, Session& session) {
  for (;; session.sleep(kFleetPoll)) {
    const Result<QueueCounts> counts = session.client().queue_counts(kDeviceQueue);
    if (counts && counts->ready + counts->leased + counts->delayed == 0) break;
  }
  stage.journal.evidence.mqtt.queue_drained = true;
}

/// No marker can show that a group's backlog is empty, since a member may give messages back at any
/// time. So the members stay until they have all that they are owed, or the run's patience ends.
void await_groups(Stage& stage, Session& session) {
  Evidence& evidence = stage.journal.evidence;
  record_clock_spread(stage);
  const MqttLedger ledger(evidence);
  const auto lacks = [&ledger](const Readership& readers) {
    return readers.kind == Readership::Kind::group && ledger.first_missing(readers) != nullptr;
  };
  for (;; session.sleep(kFleetPoll)) {
    evidence.mqtt.groups_awaited = stage.world.now();
    if (std::ranges::none_of(ledger.readerships, lacks)) return;
    // Such a cluster may have stopped, and owes no delivery.
    if (stage.plan.safety_only) evidence.mqtt.groups_awaited.reset();
  }
}

/// The steps of the drain, which the living devices take together.
struct FleetDrain {
  explicit FleetDrain(Stage& all) : stage(all) {}

  void run(Session& session, const Application& host, DeviceMemory& own) {
    Device& device = run_device(stage, host, own);
    device.come_back();
    while (!own.outbox.empty()) session.sleep(kFleetPoll);
    for (--publishing; publishing > 0;) session.sleep(kFleetPoll);
    await_marker(session, device, own);
    own.record.drained = true;
    own.record.drained_at = stage.world.now();
    if (--reading == 0) await_groups(stage, session);
    const auto next = std::ranges::find(devices, &own) + 1;
    const DeviceMemory& peer = next == devices.end() ? *devices.front() : **next;
    for (; !peer.live_marker_came; session.sleep(kFleetPoll)) {
      device.send_live_marker(peer.record.name);
    }
    if (std::ranges::count(own.record.filters, std::string("$queue/") + kDeviceQueue) > 0) {
      await_empty_queue(stage, session);
    }
  }

  void run(Session& session, const Application& host, AbsenteeMemory& own) const {
    while (publishing > 0) session.sleep(kFleetPoll);
    run_absentee(stage, host, own).drain();
    while (!own.drained) session.sleep(kFleetPoll);
  }

  Stage& stage;
  std::vector<const DeviceMemory*> devices;
  /// How many have yet to finish their exchanges, and to get their markers.
  std::size_t publishing = 0;
  std::size_t reading = 0;
};

std::vector<MqttArrival> read_device_stream(Stage& stage, Session& session) {
  std::set<std::string> wills;
  for (const MqttPublish& publish : stage.journal.evidence.mqtt.publishes) {
    if (publish.sends == 0 && publish.for_storage) wills.insert(publish.token);
  }
  std::vector<MqttArrival> all;
  for (bool at_end = false; !at_end || !wills.empty();) {
    const auto messages = *persist(session, [&] {
      return session.client()
          .fetch({.stream = kDeviceStream, .from = Offset(all.size()), .wait = at_end ? 1s : 0s})
          .get();
    });
    at_end = messages.empty();
    for (const StoredMessage& stored : messages) {
      all.push_back(
          {std::string(token_of(stored.message)), stored.message.topic, stage.world.now()});
      wills.erase(all.back().token);
    }
    if (at_end && !wills.empty()) stage.journal.note(session.task(), "lacks " + *wills.begin());
  }
  // The erasure of a retained message has no token.
  std::erase_if(
      all, [](const MqttArrival& each) { return each.token == "marker" || each.token.empty(); });
  return all;
}

}  // namespace

void start_fleet_creation(Stage& stage) {
  if (!stage.plan.has(Workload::device)) return;
  Application& administrator = stage.administrator(kStateNamespace);
  administrator.start("create-fleet", [&stage, &administrator](Session& session) {
    Client& client = session.client();
    const auto made = [](const auto& result) {
      return result || result.error().code == ErrorCode::already_exists;
    };
    // A session that was made before the users exist would not belong to the device's user.
    while (!stage.users_exist) session.sleep(kFleetPoll);
    persist(session, [&] { return made(client.create_stream({kDeviceStream, {"mqtt/#"}})); });
    persist(session, [&] {
      return made(client.create_queue({kDeviceQueue, {std::string(kDeviceJobs)}, 2s}));
    });
    visit(stage, session, administrator, {});
    stage.fleet = await_partitions(session, kFleetDestinations, kFleetDestinations.size());
  });
}

Application::Job device_task(Stage& stage, Application& client, const TaskPlan& task) {
  std::deque<MqttSubscriber>& all = stage.journal.evidence.mqtt.subscribers;
  MqttSubscriber& record = all.emplace_back(
      MqttSubscriber{fmt::format("{}-d{}", client.host().name(), stage.device_hosts.size() + 1),
                     task.filters, task.qos});
  DeviceMemory& memory = add_device(stage, record, task.salt);
  memory.receive_maximum = static_cast<std::uint16_t>(memory.rng.below(2) * task.pipeline);
  memory.leaves_wills = memory.rng.percent(60);
  stage.device_hosts.emplace_back(&memory, &client);
  std::vector<AbsenteeMemory*> absentees;
  for (std::uint32_t number = 1; number <= task.absentees; ++number) {
    absentees.push_back(&add_absentee(stage, fmt::format("{}-a{}", record.name, number),
                                      stage.world.rng("absentee", task.salt).stream("of", number)));
    stage.absentee_hosts.emplace_back(absentees.back(), &client);
  }
  if (stage.plan.secured && task.mischief_percent > 0)
    start_namesake(stage, record.name, task.salt);
  return DeviceTask(stage, client, task, memory, std::move(absentees));
}

void start_fleet_drain(Stage& stage) {
  const auto drain = std::make_shared<FleetDrain>(stage);
  for (const auto& [memory, client] : stage.device_hosts) {
    if (!memory->record.died) drain->devices.push_back(memory);
  }
  drain->publishing = drain->reading = drain->devices.size();
  for (const auto& [memory, client] : stage.device_hosts) {
    if (memory->record.died) continue;
    client->start("drain-" + memory->record.name,
                  [drain, &own = *memory, &host = *client](Session& session) {
                    drain->run(session, host, own);
                  });
  }
  for (const auto& [memory, client] : stage.absentee_hosts) {
    client->start("drain-" + memory->name,
                  [drain, &own = *memory, &host = *client](Session& session) {
                    drain->run(session, host, own);
                  });
  }
}

void record_clock_spread(Stage& stage) {
  const auto [least, most] = stage.cluster.wall_errors();
  stage.journal.evidence.mqtt.clock_spread = most - least;
}

void start_fleet_audit(Stage& stage, Application& client) {
  if (stage.fleet.empty() || client.namespace_name() != kStateNamespace) return;
  client.start("audit-fleet", [&stage, &client](Session& session) {
    const std::vector<std::string> filters{"mqtt/state/#", fmt::format("{}/#", kRetainedTopics)};
    const MqttSubscriber* visitor = &visit(stage, session, client, filters);
    // A retained message of QoS 0 may be lost with a connection.
    while (visitor->resumptions.size() > 1) visitor = &visit(stage, session, client, filters);
    std::map<std::string, std::string> retained;
    for (const MqttArrival& each : visitor->arrivals) retained[each.topic] = each.token;
    std::erase_if(retained, [](const auto& each) { return each.second.empty(); });
    stage.journal.evidence.mqtt.retained = std::move(retained);
    stage.journal.evidence.mqtt.stream = read_device_stream(stage, session);
  });
}

}  // namespace weir::sim
