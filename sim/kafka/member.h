#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/kafka/link.h"
#include "sim/workloads/pace.h"

namespace weir::sim {

/// A member of a consumer group. The object lives outside the client's process, so after a crash it
/// goes on as a member that has been silent. Some members are static, and some of those share their
/// instance id with a twin.
class KafkaMember {
 public:
  KafkaMember(Stage& stage, Application& host, const TaskPlan& task);

  void work(Session& session);
  /// Consumes until the consumer group has committed the end of every partition.
  void drain(Session& session);

  Application& client;

 private:
  using Positions = std::map<std::int32_t, std::int64_t>;

  void draw_instance();
  /// A static member keeps to the versions that have its instance id.
  [[nodiscard]] kafka::Version oldest(kafka::Api api) const;
  /// Keeps what became of a static member's request.
  void note_claim(const kafka::Membership& who, Moment sent, kafka::Status status);
  /// Whether the consumer group has accepted the request. A member that is out of the group forgets
  /// its assignment.
  bool stands(KafkaLink& link, kafka::Status status, std::string_view request);
  void join(KafkaLink& link);
  void sync(KafkaLink& link, const kafka::Value& joined);
  std::optional<Positions> committed(KafkaLink& link);
  void fetch(KafkaLink& link, std::int32_t partition);
  void commit(KafkaLink& link, std::int32_t partition, std::int64_t offset);
  /// Each gives nothing if there was no answer.
  std::optional<kafka::Status> commit(KafkaLink& link, const kafka::Membership& who,
                                      std::int32_t partition, std::int64_t offset);
  std::optional<kafka::Status> heartbeat(KafkaLink& link, const kafka::Membership& who);
  void poll(KafkaLink& link);
  void leave(KafkaLink& link);
  /// Joins afresh without leaving, while the former process goes on for a moment.
  void restart(KafkaLink& link);
  void inspect(KafkaLink& link);

  Stage& stage_;
  const TaskPlan& task_;
  Pace pace_;
  kafka::Membership self_;
  Duration session_timeout_;
  bool has_twin_ = false;
  /// Its first joins that got no answer. Each may yet arrive, and looks like a restart then.
  std::uint32_t abandoned_joins_ = 0;
  /// The later of two twins, which leaves the draining to the other.
  bool yields_ = false;
  /// Those that it has committed with, in order.
  std::vector<kafka::Membership> tokens_;
  /// The positions in the member's assigned partitions. Nothing while the member has to join.
  std::optional<Positions> positions_;
};

}  // namespace weir::sim
