#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/kafka/batches.h"
#include "sim/kafka/caller.h"
#include "sim/run/stage.h"

namespace weir::sim {

/// The contents of the run's record number `send`.
KafkaNote kafka_note(std::size_t send, kafka::Format format, std::size_t padding = 0);
/// Judges a record that was read in this format.
KafkaSight sight_of(const KafkaNote& note, std::int32_t partition, kafka::Format format);

/// One task's connections to the nodes' Kafka front ends. The link draws a version for each
/// request, times out early, and turns to another node after a failure.
class KafkaLink {
 public:
  /// With `logs_in`, some connections begin with SASL, as the user that has the host's name.
  KafkaLink(Stage& stage, Session& session, const Application& client, Rng& rng,
            bool logs_in = true);

  /// The node that the link asks about the cluster and about its consumer group.
  [[nodiscard]] NodeId home() const { return home_; }
  /// Usually the leader that the `home` node names.
  NodeId leader_of(std::int32_t partition);
  /// Null if the node did not accept the connection's first requests.
  KafkaCaller* caller(NodeId node);
  void give_up(NodeId node);
  Duration patience() {
    return rng_.between(std::chrono::milliseconds(1500), std::chrono::seconds(4));
  }

  template <class Request>
  kafka::Version draw_version(kafka::Version oldest = Request::kApi.oldest) {
    return static_cast<kafka::Version>(oldest + rng_.below(Request::kApi.newest - oldest + 1));
  }
  template <class Request>
  std::optional<typename Request::Response> ask(NodeId node, const Request& request,
                                                kafka::Version version, Duration wait = {}) {
    KafkaCaller* open = caller(node);
    if (open == nullptr) return std::nullopt;
    open->send(request, version);
    auto response = open->receive<Request>(wait + patience(), version);
    if (!response) give_up(node);
    return response;
  }
  template <class Request>
  auto ask(const Request& request, Duration wait = {}) {
    return ask(home_, request, draw_version<Request>(), wait);
  }

  /// Whether `status` is `none`. After a status that a fault explains, or one of `expected`, waits
  /// a moment. Any other status fails the run.
  bool accepts(kafka::Status status, std::string_view request,
               std::initializer_list<kafka::Status> expected = {});
  /// Asks for a partition's end, and keeps the answer.
  std::optional<std::int64_t> end_of(std::int32_t partition);
  void note(const std::string& what) { stage_.journal.note(session_.task(), what); }

 private:
  bool greet(KafkaCaller& caller);
  void move_home();

  Stage& stage_;
  Session& session_;
  const Application& client_;
  Rng& rng_;
  bool logs_in_;
  NodeId home_;
  std::map<NodeId, KafkaCaller> callers_;
  /// Empty if the leaders have to be asked for again.
  std::vector<NodeId> leaders_;
};

}  // namespace weir::sim
