#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>

#include "sim/kafka/batches.h"
#include "sim/kafka/link.h"
#include "sim/workloads/pace.h"

namespace weir::sim {

/// A producer that sends each batch until it is acknowledged: an idempotent one, or one of the
/// older formats. It lives outside the client's process, and goes on after a crash.
class KafkaProducer {
 public:
  KafkaProducer(Stage& stage, Application& host, const TaskPlan& task);

  void work(Session& session);
  /// Sends until all batches are acknowledged.
  void drain(Session& session);

  Application& client;

 private:
  struct Batch {
    std::string records;
    /// The batch's records, by their numbers among the run's sends.
    std::size_t first = 0;
    std::size_t count = 0;
  };
  struct Lane {
    std::int32_t sequence = 0;
    std::deque<Batch> open;
    std::deque<Batch> acknowledged;
  };

  void add_batch(std::int32_t partition);
  /// Sends `batches` once, all in flight together. Returns how many were acknowledged.
  std::size_t send(KafkaLink& link, std::int32_t partition, const std::deque<Batch>& batches,
                   bool again);
  void flush(KafkaLink& link, std::int32_t partition);
  void do_mischief(KafkaLink& link, std::int32_t partition);

  Stage& stage_;
  const TaskPlan& task_;
  Pace pace_;
  std::string name_;
  kafka::Format format_;
  /// Has no id until one is assigned, and never in a producer that is not idempotent.
  kafka::Stamp stamp_;
  std::array<Lane, kKafkaPartitions> lanes_;
};

}  // namespace weir::sim
