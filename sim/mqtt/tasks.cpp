#include "sim/mqtt/tasks.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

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
  memory.speech.v5 = memory.rng.percent(50);
  return memory;
}

Device& run_device(Stage& stage, const Application& client, DeviceMemory& memory) {
  Process& process = *client.process();
  return memory.running != nullptr
             ? *memory.running
             : process.make<Device>(process, stage.journal, stage.plan, memory);
}

void await_marker(Session& session, Device& device, const DeviceMemory& memory) {
  for (; !memory.marker_came; session.sleep(kFleetPoll)) {
    // The first marker may have been refused.
    if (memory.outbox.empty() && memory.record.subscribed != kNever) device.send_marker();
  }
}

/// Connects a temporary device, which collects what its filters bring and then leaves.
std::vector<MqttArrival> visit(Stage& stage, Session& session, const Application& client,
                               std::vector<std::string> filters) {
  MqttSubscriber& record = stage.visitors.emplace_back(
      MqttSubscriber{fmt::format("visitor{}", stage.visitors.size() + 1), std::move(filters), 1});
  DeviceMemory& memory = add_device(stage, record, 0);
  Device& device = run_device(stage, client, memory);
  await_marker(session, device, memory);
  device.retire();
  return record.arrivals;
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
}

/// A device's task. The object lives outside the client's process, and goes on after a crash.
class DeviceTask {
 public:
  DeviceTask(Stage& stage, Application& client, const TaskPlan& task, DeviceMemory& memory)
      : stage_(stage), client_(client), task_(task), memory_(memory), pace_(stage, task) {}

  void operator()(Session& session) {
    Rng& rng = pace_.rng;
    Device& device = run_device(stage_, client_, memory_);
    while (pace_.next_round(session)) {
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
  }

 private:
  void publish(Device& device) {
    Rng& rng = pace_.rng;
    const std::size_t padding = rng.below(task_.max_payload_bytes + 1);
    if (rng.percent(10)) {
      return device.publish("mqtt/state/" + memory_.record.name, 1, /*retain=*/true, padding);
    }
    const auto qos = static_cast<unsigned>(rng.percent(15) ? 0 : 1 + rng.below(2));
    device.publish(rng.pick(kSharedTopics), qos, /*retain=*/false, padding);
  }

  Stage& stage_;
  Application& client_;
  const TaskPlan& task_;
  DeviceMemory& memory_;
  Pace pace_;
};

void await_empty_queue(Stage& stage, Session& session) {
  for (;; session.sleep(kFleetPoll)) {
    const Result<QueueCounts> counts = session.client().queue_counts(kDeviceQueue);
    if (counts && counts->ready + counts->leased + counts->delayed == 0) break;
  }
  stage.journal.evidence.mqtt.queue_drained = true;
}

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
  std::erase_if(all, [](const MqttArrival& each) { return each.token == "marker"; });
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
  MqttSubscriber& record = all.emplace_back(MqttSubscriber{
      fmt::format("{}-d{}", client.host().name(), all.size() + 1), task.filters, task.qos});
  DeviceMemory& memory = add_device(stage, record, task.salt);
  memory.receive_maximum = static_cast<std::uint16_t>(memory.rng.below(2) * task.pipeline);
  memory.leaves_wills = memory.rng.percent(60);
  stage.device_hosts.emplace_back(&memory, &client);
  return DeviceTask(stage, client, task, memory);
}

void start_fleet_drain(Stage& stage) {
  const auto publishing = std::make_shared<std::size_t>(stage.device_hosts.size());
  for (const auto& [memory, client] : stage.device_hosts) {
    client->start("drain-" + memory->record.name,
                  [&stage, &own = *memory, &host = *client, publishing](Session& session) {
                    Device& device = run_device(stage, host, own);
                    while (!own.outbox.empty()) session.sleep(kFleetPoll);
                    for (--*publishing; *publishing > 0;) session.sleep(kFleetPoll);
                    await_marker(session, device, own);
                    own.record.drained = true;
                    const auto works = [](const std::string& filter) {
                      return filter == std::string("$queue/") + kDeviceQueue;
                    };
                    if (std::ranges::any_of(own.record.filters, works)) {
                      await_empty_queue(stage, session);
                    }
                  });
  }
}

void start_fleet_audit(Stage& stage, Application& client) {
  if (stage.fleet.empty() || client.namespace_name() != kStateNamespace) return;
  client.start("audit-fleet", [&stage, &client](Session& session) {
    std::map<std::string, std::string> retained;
    for (const MqttArrival& each : visit(stage, session, client, {"mqtt/state/#"})) {
      retained[each.topic] = each.token;
    }
    stage.journal.evidence.mqtt.retained = std::move(retained);
    stage.journal.evidence.mqtt.stream = read_device_stream(stage, session);
  });
}

}  // namespace weir::sim
