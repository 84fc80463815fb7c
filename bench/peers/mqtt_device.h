#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "bench/peers/brokers.h"
#include "bench/peers/pipe.h"

namespace weir::bench {

/// The topic of the device with this number, and also its only filter.
std::string device_topic(std::uint64_t device);
/// Makes `payload`, which keeps its size, the message with this label.
void write_label(std::string& payload, const traffic::Label& label);

/// One connection of a device that has a persistent session of MQTT 3.1.1. It acknowledges each
/// message, and throws, through the loop, unless its messages come whole, once and in order from
/// number zero.
class MqttDevice {
 public:
  struct Options {
    std::uint64_t number = 0;
    /// Of each payload.
    std::size_t size = sizeof(traffic::Label);
    std::optional<Login> login{};
  };
  /// What the broker has answered to CONNECT.
  enum class Admission : std::uint8_t { refused, new_session, resumed_session };

  /// Calls `admitted` at CONNACK, and throws instead if that is not what is `expected`.
  MqttDevice(Environment environment, const std::string& address, const Options& options,
             Admission expected, Callback admitted);

  /// Subscribes to its topic at QoS 1.
  void subscribe(Callback granted);
  /// Publishes to itself the message that follows the `waiting` ones, and calls `done` when that
  /// has come. So those have all come, nothing else was waiting, and the subscription is there.
  void drain(std::uint64_t waiting, Callback done);
  /// Sends DISCONNECT, and waits for the broker to close. The side that closes first is left in
  /// TIME_WAIT, and here that would soon take every ephemeral port.
  void leave(Callback closed);

 private:
  std::size_t parse(std::string_view input);
  void admit(std::string_view connack);
  void receive(std::string_view publish);

  std::uint64_t number_;
  /// With its length in front.
  std::string topic_;
  std::string payload_;
  Admission expected_;
  std::uint64_t received_ = 0;
  std::optional<std::uint64_t> last_;
  Callback admitted_;
  Callback granted_;
  Callback drained_;
  Pipe pipe_;
};

}  // namespace weir::bench
