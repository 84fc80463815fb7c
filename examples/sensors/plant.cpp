// Sensors publish each reading once. A stream keeps them all, a queue holds the alarms until they
// are dealt with, and a dashboard sees everything as it happens.

#include <weir/connect.h>

#include <array>
#include <future>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using namespace std::chrono_literals;

constexpr int kAlarmDegrees = 90;

struct Sensor {
  const char* name;
  std::array<int, 3> degrees;
};
constexpr std::array kSensors{Sensor{"boiler", {71, 84, 93}}, Sensor{"pump", {40, 41, 40}}};

template <class T>
T or_throw(weir::Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

void create_destinations(weir::Client& client) {
  const auto readings =
      client.create_stream({.name = "readings", .bindings = {"sensors/#"}, .retention = 24h});
  if (!readings && readings.error().code != weir::ErrorCode::already_exists) or_throw(readings);
  const auto alarms = client.create_queue({.name = "alarms", .bindings = {"sensors/+/alarm"}});
  if (!alarms && alarms.error().code != weir::ErrorCode::already_exists) or_throw(alarms);
}

/// A sensor knows its topics, and nothing of who listens.
void report(weir::Client& client, const Sensor& sensor) {
  for (const int degrees : sensor.degrees) {
    const std::string topic =
        std::string("sensors/") + sensor.name + (degrees < kAlarmDegrees ? "/heat" : "/alarm");
    const weir::Acknowledgement acknowledgement =
        or_throw(client.publish({.topic = topic, .payload = std::to_string(degrees)}).get());
    if (!acknowledgement.stored()) throw std::runtime_error(topic + " was not stored everywhere");
  }
}

void show(const char* label, const weir::Message& message) {
  std::cout << label << ' ' << message.topic << ' ' << message.payload.value_or("") << '\n';
}

void watch(weir::Subscription& dashboard) {
  for (std::size_t seen = 0; seen < kSensors.size() * kSensors[0].degrees.size();) {
    const std::vector<weir::Message> messages = or_throw(dashboard.receive(30s).get());
    if (messages.empty()) throw std::runtime_error("the sensors have gone quiet");
    for (const weir::Message& message : messages) show("live", message);
    seen += messages.size();
  }
}

void handle_alarms(weir::Client& client) {
  weir::Worker worker = or_throw(client.worker({.queue = "alarms", .prefetch = 10}));
  for (const weir::Delivery& alarm : or_throw(worker.take(10).get())) {
    show("alarm", alarm.message);
    or_throw(worker.ack(alarm).get());
  }
}

void replay_history(weir::Client& client) {
  for (auto [next, end] = or_throw(client.offsets("readings", 0)); next < end;) {
    for (const auto& stored : or_throw(client.fetch({.stream = "readings", .from = next}).get())) {
      show("history", stored.message);
      next = stored.offset + 1;
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "Usage: sensors-example HOST:PORT\n";
    return 2;
  }
  weir::Client client = weir::connect({.servers = {argv[1]}, .namespace_name = "plant"});
  create_destinations(client);
  // Before the sensors start, since nothing is kept for a subscriber.
  weir::Subscription dashboard = or_throw(client.subscribe({.filters = {"sensors/#"}}));

  std::vector<std::future<void>> sensors;
  for (const Sensor& sensor : kSensors) {
    sensors.push_back(std::async(std::launch::async, report, std::ref(client), sensor));
  }
  watch(dashboard);
  for (std::future<void>& sensor : sensors) sensor.get();

  handle_alarms(client);
  replay_history(client);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
