#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "core/frontends/front_end.h"

namespace weir::kafka {

struct Config {
  static constexpr const char* kName = "Kafka";
  /// See core/frontends/list.h.
  static constexpr std::size_t kDescriptorReserveDivisor = 2;

  std::string listen = "127.0.0.1:9092";
  /// Where clients are told to find this node, as HOST:PORT. Empty means where it listens, and if
  /// that is every interface, the same port on `host`.
  std::string advertise{};
  std::string host{};
  /// The node's limits. The front end counts its connections and memory apart from the node's.
  node::Limits limits{};
  /// While no user is defined, a client needs no certificate.
  bool admit_anonymous = true;
  /// A topic is made when a client that may make it first asks for it.
  bool creates_topics = true;
  /// Whether the groups' lag is among the readings.
  bool measures_lag = false;
  /// How long a change may wait for the cluster, before it is answered with an error.
  Duration timeout = std::chrono::seconds(20);
  /// The node's caps.
  Caps caps{};

  /// The limit of a batch as it is stored, which is not compressed.
  [[nodiscard]] std::size_t max_batch_bytes() const;
  [[nodiscard]] std::size_t max_request_bytes() const;
  /// How long a read may wait. Shorter, since a read is better tried again at another node.
  [[nodiscard]] Duration patience() const {
    return std::min<Duration>(timeout, std::chrono::seconds(5));
  }
};

/// Speaks Kafka's protocol for a node. Its `stop` waits until what has been produced is answered.
std::unique_ptr<frontends::FrontEnd> make_server(Environment environment, node::Node& node,
                                                 const Config& config, trace::Tracer tracer);

}  // namespace weir::kafka
