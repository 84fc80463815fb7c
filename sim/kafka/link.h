#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/kafka/caller.h"
#include "sim/kafka/requests.h"
#include "sim/run/stage.h"

namespace weir::sim {

/// One task's connections to the nodes' Kafka front ends. The link draws a version for each
/// request, times out early, and turns to another node after a failure.
class KafkaLink {
 public:
  using Answer = std::optional<kafka::Value>;

  /// With `logs_in`, some connections begin with SASL, as the user that has the host's name.
  KafkaLink(Stage& stage, Session& session, const Application& client, Rng& rng,
            bool logs_in = true);

  /// The node that the link asks about the cluster and about its consumer group.
  [[nodiscard]] NodeId home() const { return home_; }
  /// Usually the leader that the `home` node names.
  NodeId leader_of(std::int32_t partition);
  /// That of `kKafkaTopic`. Null until a Metadata has told it.
  [[nodiscard]] const kafka::Value& topic_id() const { return topic_id_; }
  /// Null if the node did not accept the connection's first requests.
  KafkaCaller* caller(NodeId node);
  void give_up(NodeId node);
  Duration patience() {
    return rng_.between(std::chrono::milliseconds(1500), std::chrono::seconds(4));
  }

  kafka::Version draw_version(kafka::Api api, kafka::Version oldest = 0,
                              kafka::Version newest = kafka::kNoVersion);
  Answer ask(NodeId node, const kafka::Request& request, kafka::Version version,
             Duration wait = {});
  /// Asks `home`, in any version from `oldest` on.
  Answer ask(const kafka::Request& request, kafka::Version oldest = 0, Duration wait = {});

  /// Whether `status` is `none`. After a status that a fault explains, or one of `expected`, waits
  /// a moment. Any other status fails the run.
  bool accepts(kafka::Status status, std::string_view request,
               std::initializer_list<kafka::Status> expected = {});
  /// Asks for a partition's end, and keeps the answer.
  std::optional<std::int64_t> end_of(std::int32_t partition);
  /// Searches a partition for about the time of one of the run's records, and keeps the answer.
  void search(std::int32_t partition);
  void note(const std::string& what) { stage_.journal.note(session_.task(), what); }

 private:
  bool greet(KafkaCaller& caller);
  void move_home();
  void learn_leaders();

  Stage& stage_;
  Session& session_;
  const Application& client_;
  Rng& rng_;
  bool logs_in_;
  NodeId home_;
  std::map<NodeId, KafkaCaller> callers_;
  /// Empty if the leaders have to be asked for again.
  std::vector<NodeId> leaders_;
  kafka::Value topic_id_;
};

}  // namespace weir::sim
