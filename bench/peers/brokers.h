#pragma once

// What the comparison asks of a broker. Each is a fresh server on loopback, which ends with its
// object. All failures are exceptions.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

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
};

/// A broker with one live topic. Its publishers need not settle anything.
class Relay : public Interface {
 public:
  virtual traffic::Dial publishers(Environment environment) = 0;
  virtual std::unique_ptr<Interface> subscribe(Environment environment, Callback ready,
                                               Sink sink) = 0;
};

/// Redis Streams with `appendfsync always`.
std::unique_ptr<Store> start_redis(const std::filesystem::path& data);
/// JetStream on files, with three servers and three replicas.
std::unique_ptr<Store> start_nats(const std::filesystem::path& data);
/// At QoS 0. Without a port it chooses one. `no_delay` is its `set_tcp_nodelay`.
std::unique_ptr<Relay> start_mosquitto(std::optional<std::uint16_t> port = std::nullopt,
                                       bool no_delay = false);

}  // namespace weir::bench
