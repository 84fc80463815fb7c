#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "sim/kafka/link.h"
#include "sim/workloads/pace.h"

namespace weir::sim {

/// A member of a consumer group. The object lives outside the client's process, so after a crash it
/// goes on as a member that has been silent.
class KafkaMember {
 public:
  KafkaMember(Stage& stage, Application& host, const TaskPlan& task);

  void work(Session& session);
  /// Consumes until the consumer group has committed the end of every partition.
  void drain(Session& session);

  Application& client;

 private:
  using Positions = std::map<std::int32_t, std::int64_t>;
  /// A generation, and the member's id in it.
  using Token = std::pair<std::int32_t, std::string>;

  /// Whether the consumer group has accepted the request. A member that is out of the group forgets
  /// its assignment.
  bool stands(KafkaLink& link, kafka::Status status, std::string_view request);
  void join(KafkaLink& link);
  std::optional<Positions> committed(KafkaLink& link);
  void fetch(KafkaLink& link, std::int32_t partition);
  void commit(KafkaLink& link, std::int32_t partition, std::int64_t offset);
  /// Nothing if there was no answer.
  std::optional<kafka::Status> commit(KafkaLink& link, const Token& token, std::int32_t partition,
                                      std::int64_t offset);
  void poll(KafkaLink& link);
  void leave(KafkaLink& link);
  void inspect(KafkaLink& link);

  Stage& stage_;
  const TaskPlan& task_;
  Pace pace_;
  std::string group_;
  Duration session_timeout_;
  std::string id_;
  std::int32_t generation_ = -1;
  /// Those that it has committed with, in order.
  std::vector<Token> tokens_;
  /// The positions in the member's assigned partitions. Nothing while the member has to join.
  std::optional<Positions> positions_;
};

}  // namespace weir::sim
