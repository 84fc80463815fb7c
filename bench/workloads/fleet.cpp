#include "bench/workloads/fleet.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "bench/node.h"
#include "bench/peers/mqtt_device.h"
#include "bench/peers/mqtt_link.h"
#include "bench/results.h"
#include "bench/table.h"

namespace weir::bench {
namespace {

/// Message N is for device N modulo `sessions`, so no two in a row are for the same one.
class FleetRun {
 public:
  static constexpr std::uint64_t kConnected = 2000;
  static constexpr std::uint64_t kPublishers = 4;
  static constexpr std::uint64_t kInFlight = 1000;

  FleetRun(std::uint64_t sessions, const Load& load)
      : sessions_(sessions),
        load_(load),
        node_(load.data, 1, {"--mqtt", port_.address(), "--metrics", "127.0.0.1:0"}) {}

  void subscribe() {
    const Stopwatch timer;
    visit_all(MqttDevice::Admission::new_session,
              [](MqttDevice& device, std::uint64_t, Callback done) {
                device.subscribe(std::move(done));
              });
    report("subscribe", timer.seconds(), sessions_);
  }

  /// Each device has one publisher, since MQTT orders only the messages of one connection.
  void publish() {
    struct Source {
      std::optional<MqttLink> link;
      traffic::Label next;
    };
    const Stopwatch timer;
    real::Loop loop;
    std::string payload(load_.size, traffic::kFiller);
    std::deque<Source> sources(std::min(kPublishers, sessions_));
    const auto send = [&](Source& source) {
      traffic::Label& next = source.next;
      if (next.number >= waiting_for(next.client)) return;
      write_label(payload, next);
      source.link->publish_on(device_topic(next.client), payload);
      next.client += kPublishers;
      if (next.client >= sessions_) next = {next.client % kPublishers, next.number + 1};
    };
    std::uint64_t acknowledged = 0;
    std::uint64_t first_device = 0;
    for (Source& source : sources) {
      source.next.client = first_device++;
      source.link.emplace(loop.environment(), port_.address(), [&](const Result<void>&) {
        ++acknowledged == load_.messages ? loop.stop() : send(source);
      });
      for (std::uint64_t i = 0; i < kInFlight; ++i) send(source);
    }
    loop.run();
    report("publish", timer.seconds(), load_.messages);
  }

  void restart() {
    const Stopwatch timer;
    node_.restart();
    node_.await_settled();
    report("restart", timer.seconds(), 0);
  }

  void deliver() {
    const Stopwatch timer;
    visit_all(MqttDevice::Admission::resumed_session,
              [this](MqttDevice& device, std::uint64_t number, Callback done) {
                device.drain(waiting_for(number), std::move(done));
              });
    report("deliver", timer.seconds(), load_.messages);
  }

  [[nodiscard]] std::uint64_t peak_memory_bytes() const { return peak_; }

 private:
  using Visit = std::function<void(MqttDevice&, std::uint64_t number, Callback done)>;

  [[nodiscard]] std::uint64_t waiting_for(std::uint64_t device) const {
    return (load_.messages + sessions_ - 1 - device) / sessions_;
  }

  /// Each device connects, does `visit` and leaves, and the next then takes its slot.
  void visit_all(MqttDevice::Admission expected, const Visit& visit) const {
    using Slot = std::optional<MqttDevice>;
    real::Loop loop;
    std::vector<Slot> slots(std::min(kConnected, sessions_));
    std::uint64_t dialled = 0;
    std::uint64_t gone = 0;
    std::function<void(Slot*)> dial;
    const auto vacate = [&](Slot* slot) {
      slot->reset();
      if (dialled < sessions_) dial(slot);
      if (++gone == sessions_) loop.stop();
    };
    dial = [&](Slot* slot) {
      const std::uint64_t number = dialled++;
      const auto closed = [&, slot] { loop.environment().tasks.post([&, slot] { vacate(slot); }); };
      slot->emplace(loop.environment(), port_.address(), MqttDevice::Options{number, load_.size},
                    expected, [&visit, slot, number, closed] {
                      visit(**slot, number, [slot, closed] { (*slot)->leave(closed); });
                    });
    };
    for (Slot& slot : slots) dial(&slot);
    loop.run();
  }

  void report(std::string_view phase, double seconds, std::uint64_t count) {
    const std::uint64_t memory = node_.peak_memory_bytes();
    peak_ = std::max(peak_, memory);
    node_.reset_peak_memory();
    const std::string rate =
        count == 0 ? "-" : fmt::format("{:.0f}", static_cast<double>(count) / seconds);
    fmt::print("{:<10} {:>8.1f} {:>9} {:>16} {:>9} {:>16.1f}\n", phase, seconds, rate,
               memory >> 20U, node_.disk_bytes() >> 20U,
               node_.metric(NodeId(1), "weir_longest_turn_seconds").value() * 1000);
    std::fflush(stdout);
  }

  std::uint64_t sessions_;
  Load load_;
  test::ReservedPort port_;
  Nodes node_;
  std::uint64_t peak_ = 0;
};

}  // namespace

void measure_fleet(std::uint64_t sessions, const Load& load) {
  raise_open_file_limit();
  FleetRun fleet(sessions, load);
  fmt::print("{} messages of {} bytes wait for {} absent sessions\n", load.messages, load.size,
             sessions);
  fmt::print("{:<10} {:>8} {:>9} {:>16} {:>9} {:>16}\n", "PHASE", "SECONDS", "A SECOND",
             "PEAK MEMORY MiB", "DISK MiB", "LONGEST TURN ms");
  fleet.subscribe();
  fleet.publish();
  fleet.restart();
  fleet.deliver();
  const std::uint64_t peak = fleet.peak_memory_bytes() >> 20U;
  const Finding memory{"Peak memory", fmt::format("{} MiB", peak)};
  fmt::print("\n{}\nEvery message arrived once and in order, after a SIGKILL and a restart.\n",
             table_of(std::vector{memory}));
}

}  // namespace weir::bench
