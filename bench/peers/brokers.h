#pragma once

// What the comparison asks of a broker. Each is a fresh server on loopback, which ends with its
// object. All failures are exceptions.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/traffic/traffic.h"

namespace weir::bench {

using Sink = std::function<void(std::string_view payload)>;

/// Reads a stream from its start, on a connection of its own.
class Cursor : public Interface {
 public:
  /// Gives the sink the next `count` messages, which must exist, and then calls `done`.
  virtual void read(std::size_t count, Callback done) = 0;
};

/// A broker with one durable stream.
class Store : public Interface {
 public:
  virtual traffic::Dial publishers(Environment environment) = 0;
  virtual std::unique_ptr<Cursor> cursor(Environment environment, Sink sink) = 0;
  /// Kills it with SIGKILL and starts it again, if it promises to survive that.
  virtual void restart() = 0;
  [[nodiscard]] virtual std::uint64_t length() = 0;
  /// What its present processes have used together.
  [[nodiscard]] virtual std::chrono::duration<double> processor_time() const = 0;
};

/// A broker with one live topic. Its publishers need not settle anything.
class Relay : public Interface {
 public:
  virtual traffic::Dial publishers(Environment environment) = 0;
  virtual std::unique_ptr<Interface> subscribe(Environment environment, Callback ready,
                                               Sink sink) = 0;
};

struct Login {
  std::string user;
  std::string password;
};

/// A broker that speaks MQTT. As a relay it works at QoS 0.
class MqttBroker : public Relay {
 public:
  traffic::Dial publishers(Environment environment) final;
  std::unique_ptr<Interface> subscribe(Environment environment, Callback ready, Sink sink) final;

  [[nodiscard]] virtual std::string address() const = 0;
  /// From now on it admits only these users, and keeps their sessions through a restart.
  virtual std::vector<Login> add_users(std::size_t count) = 0;
  /// Ends it in the harshest way that its sessions survive.
  virtual void stop() = 0;
  /// After `stop`. Waits until it says that it is ready.
  virtual void start() = 0;
};

/// Redis Streams with `appendfsync always`.
std::unique_ptr<Store> start_redis(const std::filesystem::path& data);
/// JetStream on files, with three servers and three replicas.
std::unique_ptr<Store> start_nats(const std::filesystem::path& data);
/// It stores nothing until it has users. `no_delay` is its `set_tcp_nodelay`.
std::unique_ptr<MqttBroker> start_mosquitto(const std::filesystem::path& data,
                                            bool no_delay = false);
/// One node, with no stream.
std::unique_ptr<MqttBroker> start_weir_mqtt(const std::filesystem::path& data);

}  // namespace weir::bench
