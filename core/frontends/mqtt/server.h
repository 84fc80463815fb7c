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
  /// The node's. The front end has connections and a budget of its own, as large as the node's.
  node::Limits limits{};
  /// While no user is defined, a client needs no certificate.
  bool admit_anonymous = true;
  /// How long a packet may wait for the cluster, before its connection is closed.
  Duration timeout = std::chrono::seconds(30);

  // A session store keeps those of the front end that made it.
  std::uint64_t max_backlog_messages = 500'000;
  std::uint64_t max_session_store_bytes = std::uint64_t{4} << 30U;
  std::uint64_t segment_bytes = std::uint64_t{16} << 20U;
};

/// Speaks MQTT for a node. It is made, used and destroyed on the node's loop, and the node outlives
/// it. It keeps nothing that matters: destroying it at any moment is as safe as a crash.
class Server {
 public:
  Server(Environment environment, node::Node& node, Config config, trace::Tracer tracer);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// Gives the address, with the chosen port. Clients wait until the node serves.
  Result<std::string> listen();
  /// Sends its clients away, and calls `stopped` once their sessions know it, or after a second.
  void stop(Callback stopped);
  /// Those that have been admitted, or wait for that.
  [[nodiscard]] std::size_t clients() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::mqtt
