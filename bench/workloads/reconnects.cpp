#include "bench/workloads/reconnects.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <utility>

#include "bench/node.h"
#include "bench/peers/mqtt_device.h"
#include "bench/results.h"

namespace weir::bench {
namespace {

/// A broker and its devices, which are connected whenever it is stopped.
class ConnectedDevices {
 public:
  ConnectedDevices(std::unique_ptr<MqttBroker> broker, std::size_t count)
      : broker_(std::move(broker)), logins_(broker_->add_users(count)) {
    connect_all(MqttDevice::Admission::new_session, count);
  }

  /// In seconds.
  struct Times {
    /// Until the broker says that it is ready.
    double start = 0;
    /// From then until the last SUBACK.
    double back = 0;
  };

  /// At most `at_once` devices are between dialling and their SUBACK.
  Times restart(std::size_t at_once) {
    broker_->stop();
    devices_.clear();
    const Stopwatch timer;
    broker_->start();
    const double start = timer.seconds();
    connect_all(MqttDevice::Admission::resumed_session, at_once);
    return {start, timer.seconds() - start};
  }

  /// Throws unless each device gets a message, and a wrong password is refused.
  void verify() {
    const Callback done = after_calls(devices_.size(), [this] { loop_.stop(); });
    for (MqttDevice& device : devices_) device.drain(0, done);
    loop_.run();
    MqttDevice stranger(loop_.environment(), broker_->address(),
                        {.number = logins_.size(), .login = Login{logins_[0].user, "wrong"}},
                        MqttDevice::Admission::refused, [this] { loop_.stop(); });
    loop_.run();
  }

 private:
  void connect_all(MqttDevice::Admission expected, std::size_t at_once) {
    std::size_t subscribed = 0;
    Callback dial;
    const auto granted = [&] {
      if (devices_.size() < logins_.size()) dial();
      if (++subscribed == logins_.size()) loop_.stop();
    };
    dial = [&] {
      const std::size_t number = devices_.size();
      devices_.emplace_back(loop_.environment(), broker_->address(),
                            MqttDevice::Options{.number = number, .login = logins_[number]},
                            expected, [&, number] { devices_[number].subscribe(granted); });
    };
    while (devices_.size() < std::min(at_once, logins_.size())) dial();
    loop_.run();
  }

  std::unique_ptr<MqttBroker> broker_;
  std::vector<Login> logins_;
  real::Loop loop_;
  std::deque<MqttDevice> devices_;
};

/// One broker's milliseconds, for each round.
struct ReconnectTimes {
  void add_round(std::unique_ptr<MqttBroker> broker, std::size_t count, std::size_t at_once) {
    ConnectedDevices devices(std::move(broker), count);
    const ConnectedDevices::Times times = devices.restart(at_once);
    devices.verify();
    back.push_back(times.back * 1000);
    with_start.push_back((times.start + times.back) * 1000);
  }

  std::vector<double> back;
  std::vector<double> with_start;
};

}  // namespace

std::vector<Finding> reconnect_after_restart(const Trial& trial) {
  // Mosquitto listens with a backlog of 100. TCP dials again after a second for each connection
  // that overflows it, so only the smaller crowd shows the speed of Mosquitto itself.
  constexpr std::size_t kListenBacklog = 100;
  const std::size_t count = 2000 / trial.divisor;
  raise_open_file_limit();
  std::vector<Finding> findings;
  for (const bool together : {true, false}) {
    const std::size_t at_once = together ? count : kListenBacklog;
    ReconnectTimes weir;
    ReconnectTimes theirs;
    for (std::size_t round = 0; round < trial.rounds; ++round) {
      weir.add_round(start_weir_mqtt(trial.data), count, at_once);
      theirs.add_round(start_mosquitto(trial.data, true), count, at_once);
    }
    findings.push_back(
        beside("Mosquitto",
               fmt::format("{} devices with passwords are back after a restart, {} at once", count,
                           together ? "all" : std::to_string(at_once)),
               "ms", weir.back, theirs.back));
    findings.push_back(beside("Mosquitto", "The same with the broker's start", "ms",
                              weir.with_start, theirs.with_start));
  }
  return findings;
}

}  // namespace weir::bench
