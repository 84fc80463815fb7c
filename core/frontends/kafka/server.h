#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "core/node/node.h"

namespace weir::kafka {

struct Config {
  std::string listen = "127.0.0.1:9092";
  /// Where clients are told to find this node, as HOST:PORT. Empty means where it listens, and if
  /// that is every interface, the same port on `host`.
  std::string advertise{};
  std::string host{};
  /// The node's limits. The front end counts its connections and memory apart from the node's.
  node::Limits limits{};
  /// While no user is defined, a client needs no certificate.
  bool admit_anonymous = true;
  /// How long a change may wait for the cluster, before it is answered with an error.
  Duration timeout = std::chrono::seconds(20);

  /// How long a read may wait. Shorter, since a read is better tried again at another node.
  [[nodiscard]] Duration patience() const {
    return std::min<Duration>(timeout, std::chrono::seconds(5));
  }
};

/// Speaks Kafka's protocol for a node. Is created right after the node, on the node's loop, and the
/// node outlives it. Holds no durable state, so destroying it at any moment is as safe as a crash.
class Server {
 public:
  Server(Environment environment, node::Node& node, Config config, trace::Tracer tracer);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// Gives the address, with the chosen port. Clients wait until the node serves.
  Result<std::string> listen();
  /// Takes no more requests, and calls `stopped` once what has been produced is answered, or after
  /// a second.
  void stop(Callback stopped);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::kafka
