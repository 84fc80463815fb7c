#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tests/process/scratch.h"

namespace weir::test {

/// An MQTT client on a blocking socket, cheap enough to make by the thousand. Every method throws
/// if its answer does not come.
class Device {
 public:
  struct Login {
    std::string client;
    /// If there is one, its password is "secret".
    std::string user{};
    bool clean = false;
    /// Speaks 5.0, with a session that never expires, and otherwise 3.1.1.
    bool v5 = false;
    std::string will_topic{};
  };

  /// Sends CONNECT, without waiting for the answer.
  Device(const ReservedPort& port, const Login& login);

  /// Waits for CONNACK, and gives its return code.
  unsigned connack();
  /// Whether that has said that the session was there.
  [[nodiscard]] bool resumed() const { return resumed_; }

  void subscribe(const std::string& filter, std::uint8_t qos = 1);
  /// Sends with QoS 1 and waits for the acknowledgement. An expiry needs 5.0.
  void publish(const std::string& topic, const std::string& payload, bool retain = false,
               std::optional<std::uint32_t> expiry_seconds = std::nullopt);
  void publish_at_most_once(const std::string& topic, const std::string& payload);
  /// The payload of the next message, which must have QoS 1 and is acknowledged.
  std::string receive();
  /// Sends DISCONNECT, without waiting.
  void leave();
  /// Waits until the node has closed the connection.
  void await_close();

 private:
  void send(unsigned first_byte, const std::string& body);
  std::string read(std::size_t size);
  /// The body of the next packet, which must be of this type.
  std::string next(unsigned type);

  real::Descriptor connection_;
  bool v5_;
  bool resumed_ = false;
};

}  // namespace weir::test
