#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "core/node/node.h"

namespace weir::mqtt {

struct Config {
  std::string listen = "127.0.0.1:1883";
  /// The node's limits. The front end counts its connections and memory apart from the node's.
  node::Limits limits{};
  /// While no user is defined, a client needs no certificate.
  bool admit_anonymous = true;
  /// How long a packet may wait for the cluster, before its connection is closed.
  Duration timeout = std::chrono::seconds(30);

  // A session store keeps the limits of the front end that created it.
  std::uint64_t max_backlog_messages = 500'000;
  std::uint64_t max_session_store_bytes = std::uint64_t{4} << 30U;
  std::uint64_t segment_bytes = std::uint64_t{16} << 20U;
};

/// Speaks MQTT for a node. Is created, used and destroyed on the node's loop, and the node outlives
/// it. Holds no durable state, so destroying it at any moment is as safe as a crash.
class Server {
 public:
  Server(Environment environment, node::Node& node, Config config, trace::Tracer tracer);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// Gives the address, with the chosen port. Clients wait until the node serves.
  Result<std::string> listen();
  /// Disconnects the clients, and calls `stopped` once the session store knows, or after a second.
  void stop(Callback stopped);
  /// The clients that have been admitted, or are waiting to be.
  [[nodiscard]] std::size_t clients() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::mqtt
