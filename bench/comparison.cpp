#include "bench/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "bench/peers/weir.h"
#include "bench/results.h"
#include "bench/table.h"
#include "bench/workloads/endurance.h"
#include "bench/workloads/kafka.h"
#include "bench/workloads/mqtt.h"
#include "bench/workloads/reconnects.h"
#include "bench/workloads/works.h"

namespace weir::bench {
namespace {

struct Tables {
  std::vector<Race> races;
  std::vector<Finding> findings;
};

traffic::Shape scaled(const Trial& trial, traffic::Shape shape) {
  shape.messages = std::max<std::uint64_t>(shape.messages / trial.divisor, 1);
  return shape;
}

/// The two take turns, so that a change in the machine's load falls on both.
Race run_race(const Trial& trial, Race race, auto weir, auto theirs) {
  for (std::size_t round = 0; round < trial.rounds; ++round) {
    race.weir.push_back(weir());
    race.theirs.push_back(theirs());
  }
  return race;
}

traffic::Sample publish_and_verify(Store& store, const traffic::Shape& shape) {
  const traffic::Sample sample = publish_to(store, shape);
  store.restart();
  read_back(store, shape);
  return sample;
}

Race race_publishes(const Trial& trial, Race race, const traffic::Shape& full, std::size_t nodes,
                    auto start_peer) {
  const traffic::Shape shape = scaled(trial, full);
  const auto weir = [&] {
    WeirStore store(trial.data, nodes);
    return publish_and_verify(store, shape);
  };
  return run_race(trial, std::move(race), weir,
                  [&] { return publish_and_verify(*start_peer(trial.data), shape); });
}

void small_messages(const Trial& trial, Tables& tables) {
  tables.races.push_back(
      race_publishes(trial, {"1 node, 128 B, 50 clients x 16 in flight", "Redis Streams"},
                     kSmallWork, 1, start_redis));
}

void large_messages(const Trial& trial, Tables& tables) {
  tables.races.push_back(
      race_publishes(trial, {"1 node, 1 KiB, 50 clients x 16 in flight", "Redis Streams"},
                     kLargeWork, 1, start_redis));
}

void bytes_written(const Trial& trial, Tables& tables) {
  const traffic::Shape shape = scaled(trial, {60'000, std::size_t{16} << 10U, 50, 16});
  WeirStore store(trial.data);
  publish_to(store, shape);
  store.nodes().await_quiet(std::chrono::seconds(1));
  const double ratio = static_cast<double>(store.nodes().written_bytes()) /
                       static_cast<double>(shape.messages * shape.size);
  store.restart();
  read_back(store, shape);
  tables.findings.push_back(
      {"Bytes written for each byte stored, with 16 KiB messages", fmt::format("{:.2f}", ratio)});
}

void slowest_publishes(const Trial& trial, Tables& tables) {
  traffic::Shape shape = scaled(trial, kSmallWork);
  const auto on_weir = [&] {
    WeirStore store(trial.data);
    return publish_and_verify(store, shape);
  };
  const auto on_redis = [&] { return publish_and_verify(*start_redis(trial.data), shape); };
  const double weir_peak = on_weir().per_second;
  shape.rate = std::min(weir_peak, on_redis().per_second) / 2;
  std::vector<double> weir;
  std::vector<double> theirs;
  for (std::size_t round = 0; round < trial.rounds; ++round) {
    using Microseconds = std::chrono::duration<double, std::micro>;
    weir.push_back(Microseconds(on_weir().p999).count());
    theirs.push_back(Microseconds(on_redis().p999).count());
  }
  tables.findings.push_back(
      beside("Redis", fmt::format("The 99.9th percentile at {:.0f} publishes a second", shape.rate),
             "µs", weir, theirs));
}

void one_in_flight(const Trial& trial, Tables& tables) {
  const traffic::Shape shape{8000, 128, 1, 1};
  tables.races.push_back(race_publishes(trial, {"1 node, 128 B, one in flight", "Redis Streams"},
                                        shape, 1, start_redis));
  std::vector<double> bare(trial.rounds);
  for (double& rate : bare) rate = bare_sync_rate(trial.data, scaled(trial, shape).messages);
  tables.findings.push_back(
      {fmt::format("One in flight, beside the disk's bare {:.0f} syncs a second", median(bare)),
       fmt::format("{:.2f} of that", median_rate(tables.races.back().weir) / median(bare))});
}

void three_replicas(const Trial& trial, Tables& tables) {
  tables.races.push_back(race_publishes(trial,
                                        {"3 replicas, 128 B, 800 in flight", "NATS JetStream"},
                                        {500'000, 128, 1, 800}, 3, start_nats));
}

void reading(const Trial& trial, Tables& tables) {
  const traffic::Shape shape = scaled(trial, {2'000'000, 128, 50, 16});
  WeirStore weir(trial.data);
  const std::unique_ptr<Store> redis = start_redis(trial.data);
  publish_to(weir, shape);
  publish_to(*redis, shape);
  tables.races.push_back(run_race(
      trial, {"Reading 128 B from the start, 1 MiB a page", "Redis XRANGE"},
      [&] { return read_back(weir, shape); }, [&] { return read_back(*redis, shape); }));
}

void live(const Trial& trial, Tables& tables) {
  constexpr std::size_t kSubscribers = 10;
  const traffic::Shape shape = scaled(trial, {100'000, 128, 1, 800});
  tables.races.push_back(run_race(
      trial, {"Live, 1 publisher to 10 subscribers", "Mosquitto, QoS 0"},
      [&] { return fan_out(*start_weir_relay(trial.data), shape, kSubscribers); },
      [&] { return fan_out(*start_mosquitto(trial.data), shape, kSubscribers); }));
}

void mqtt_publishes(const Trial& trial, Tables& tables) {
  for (const auto& [work, full] :
       {std::pair("MQTT QoS 1, 50 clients x 16 in flight", traffic::Shape{500'000, 128, 50, 16}),
        std::pair("MQTT QoS 1, one client, 800 in flight", traffic::Shape{500'000, 128, 1, 800})}) {
    const traffic::Shape shape = scaled(trial, full);
    tables.races.push_back(run_race(
        trial, {work, "Mosquitto, no persistence"}, [&] { return publish_over_mqtt(trial, shape); },
        [&] { return publish_to_mosquitto(trial, shape); }));
  }
}

void kafka_publishes(const Trial& trial, Tables& tables) {
  const traffic::Shape shape = scaled(trial, kKafkaWork);
  const auto natively = [&] {
    WeirStore store(trial.data);
    return publish_and_verify(store, shape);
  };
  tables.races.push_back(run_race(
      trial, {"librdkafka, one client, 10,000 in flight", "Weir's own client"},
      [&] { return publish_over_kafka(trial, shape); }, natively));
}

template <auto Measure>
void alone(const Trial& trial, Tables& tables) {
  std::ranges::move(Measure(trial), std::back_inserter(tables.findings));
}

struct Work {
  std::string_view name;
  void (*run)(const Trial&, Tables&);
};

constexpr std::array<Work, 16> kWorks{{{"small", small_messages},
                                       {"large", large_messages},
                                       {"written", bytes_written},
                                       {"tail", slowest_publishes},
                                       {"single", one_in_flight},
                                       {"replicated", three_replicas},
                                       {"read", reading},
                                       {"live", live},
                                       {"mqtt", mqtt_publishes},
                                       {"latency", alone<qos0_latency>},
                                       {"reconnect", alone<reconnect_after_restart>},
                                       {"connections", alone<idle_connections>},
                                       {"kafka", kafka_publishes},
                                       {"idle", alone<idle_partitions>},
                                       {"failover", alone<killed_leader>},
                                       {"long", alone<long_stream>}}};

}  // namespace

std::vector<std::string_view> work_names() {
  std::vector<std::string_view> names(kWorks.size());
  std::ranges::transform(kWorks, names.begin(), &Work::name);
  return names;
}

void compare_with_peers(const Trial& trial) {
  Tables tables;
  for (const Work& work : kWorks) {
    if (!trial.only.empty() && std::ranges::count(trial.only, work.name) == 0) continue;
    fmt::print(stderr, "measuring {}\n", work.name);
    work.run(trial, tables);
  }
  if (!tables.races.empty()) {
    fmt::print("{}\n", table_of(tables.races));
    test::write_file(trial.plot, plot_of(tables.races));
    fmt::print(stderr, "the plot is in {}\n", trial.plot.string());
  }
  if (!tables.findings.empty()) fmt::print("{}\n", table_of(tables.findings));
  fmt::print("Medians of {} rounds. Every stored message was read back and compared.\n",
             trial.rounds);
}

}  // namespace weir::bench
