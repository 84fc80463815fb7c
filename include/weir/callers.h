#pragma once

/// \file
/// What the clients, workers, devices and checks of a simulated deployment work with
/// (docs/testing.md).

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "weir/client.h"
#include "weir/faults.h"

namespace weir::sim {

/// A task on a simulated host.
class Caller : public Interface {
 public:
  /// The host's clock, network, random numbers and tasks.
  virtual Environment environment() = 0;
  /// The host's client of the broker. Fails the run if the deployment has no broker.
  virtual Client& client() = 0;
  /// HOST:PORT of each instance of a process, or with "weir" of each node.
  virtual const std::vector<std::string>& addresses(const std::string& process) = 0;
  /// Blocks the task for this long.
  virtual void sleep(Duration span) = 0;
  /// A number from 0 up to, but not including, `bound`.
  virtual std::uint64_t random(std::uint64_t bound) = 0;
};

/// An MQTT 3.1.1 client with a session that stays. It connects to any node, and again whenever its
/// connection breaks.
class MqttDevice : public Caller {
 public:
  /// The client id: the part's name and the device's number from 0, such as "sensor-0".
  [[nodiscard]] virtual const std::string& id() const = 0;
  /// Publishes at QoS 1, and sends the message again on each new connection until it is
  /// acknowledged. Fails as `unknown_outcome` after 30 seconds.
  virtual Result<void> publish(const std::string& topic, const std::string& payload,
                               bool retain = false) = 0;
};

/// What the devices of one kind do.
struct DeviceOptions {
  /// One round of a device's own work. It may be empty.
  std::function<void(MqttDevice&, std::uint64_t round)> act{};
  /// Subscribed to at QoS 1, before any workload begins.
  std::vector<std::string> filters{};
  /// Gets each message, which is acknowledged once this has returned.
  std::function<void(MqttDevice&, const Message&)> receive{};
  Range devices{1, 3};
  /// Of each device.
  Range rounds{10, 20};
};

}  // namespace weir::sim
