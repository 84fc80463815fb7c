#include "bench/workloads/mqtt.h"

#include <fmt/core.h>

#include <chrono>
#include <deque>

#include "bench/peers/mqtt_link.h"
#include "bench/peers/weir.h"
#include "bench/results.h"
#include "bench/workloads/works.h"

namespace weir::bench {
namespace {

traffic::Sample drive_qos1(const std::string& address, const traffic::Shape& shape) {
  real::Loop loop;
  return must(traffic::drive(loop, shape, mqtt_publishers(loop.environment(), address)));
}

}  // namespace

traffic::Sample publish_over_mqtt(const Trial& trial, const traffic::Shape& shape) {
  const test::ReservedPort port;
  WeirStore store(trial.data, 1, {"--mqtt", port.address()});
  const traffic::Sample sample = drive_qos1(port.address(), shape);
  store.restart();
  read_back(store, shape);
  return sample;
}

traffic::Sample publish_to_mosquitto(const Trial& trial, const traffic::Shape& shape) {
  traffic::Sample best;
  for (const bool no_delay : {false, true}) {
    const std::unique_ptr<MqttBroker> server = start_mosquitto(trial.data, no_delay);
    const traffic::Sample sample = drive_qos1(server->address(), shape);
    if (sample.per_second > best.per_second) best = sample;
  }
  return best;
}

std::vector<Finding> qos0_latency(const Trial& trial) {
  struct Microseconds {
    void add(const traffic::Sample& sample) {
      p50.push_back(std::chrono::duration<double, std::micro>(sample.p50).count());
      p99.push_back(std::chrono::duration<double, std::micro>(sample.p99).count());
    }
    std::vector<double> p50;
    std::vector<double> p99;
  };
  const traffic::Shape shape{50'000 / trial.divisor, 128, 1, 1};
  Microseconds weir;
  Microseconds theirs;
  for (std::size_t round = 0; round < trial.rounds; ++round) {
    weir.add(fan_out(*start_weir_mqtt(trial.data), shape, 1));
    const traffic::Sample plain = fan_out(*start_mosquitto(trial.data, false), shape, 1);
    const traffic::Sample no_delay = fan_out(*start_mosquitto(trial.data, true), shape, 1);
    theirs.add(plain.p50 < no_delay.p50 ? plain : no_delay);
  }
  return {beside("Mosquitto", "MQTT QoS 0 from publisher to subscriber, one in flight, median",
                 "µs", weir.p50, theirs.p50),
          beside("Mosquitto", "The same, 99th percentile", "µs", weir.p99, theirs.p99)};
}

std::vector<Finding> idle_connections(const Trial& trial) {
  constexpr std::size_t kDiallingAtOnce = 500;
  const std::size_t count = 10'000 / trial.divisor;
  raise_open_file_limit();

  const test::ReservedPort port;
  const Nodes node(trial.data, 1, {"--mqtt", port.address()});
  real::Loop loop;
  std::deque<MqttLink> links;
  std::size_t subscribed = 0;
  std::size_t reached = 0;
  Callback dial;
  const auto on_subscribed = [&] {
    if (links.size() < count) dial();
    // One message to them all shows that each is still served.
    if (++subscribed == count) links.front().publish("all");
  };
  dial = [&] {
    links.emplace_back(loop.environment(), port.address())
        .subscribe(on_subscribed, [&](std::string_view) {
          if (++reached == count) loop.stop();
        });
  };
  while (links.size() < std::min(count, kDiallingAtOnce)) dial();
  loop.run();
  const std::uint64_t peak = node.peak_memory_bytes();
  return {{fmt::format("Memory with {} idle MQTT connections, each subscribed", count),
           fmt::format("{} MiB", peak >> 20U)}};
}

}  // namespace weir::bench
