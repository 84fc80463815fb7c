#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/client/operations.h"
#include "core/frontends/kafka/records.h"
#include "core/routing/filter_index.h"
#include "core/routing/live_fanout.h"
#include "core/routing/producer.h"

namespace weir::kafka {

/// Stores a produced batch: in the partition that the request names, whose outbox takes it to the
/// other destinations that are bound to its topic. Also sends the batch to live subscribers.
class ProducePath {
 public:
  /// Receives the offset of the batch's first record.
  using Done = std::function<void(const Checked<Offset>&)>;

  ProducePath(Environment environment, routing::Cluster& cluster, client::Operations& operations)
      : environment_(environment),
        cluster_(cluster),
        operations_(operations),
        fanout_(environment, cluster) {}

  /// `done` is called once, never from inside this call. Producer ids are scoped to `user`.
  void store(const wire::DestinationMap& stream, std::uint32_t partition, Produced produced,
             const std::string& user, MonotonicTime deadline, Done done);
  void on_map();

 private:
  struct ProduceBatch {
    client::Place place;
    Bytes run;
    std::optional<wire::Effect> effect;
    MonotonicTime deadline;
    Done done;
    /// The value of `fanout_stops_` when the batch was sent.
    std::uint64_t fanout_stops = 0;
    Checked<Offset> result{};
    /// What has not ended: the batch's write, its shipping, and its live fan-out.
    std::size_t open = 1;
  };
  using Handle = std::shared_ptr<ProduceBatch>;

  routing::Producer& producer_of(const wire::DestinationMap& destination, std::uint32_t partition);
  void on_stored(const Handle& produce_batch, const routing::WriteOutcome& outcome);
  void await_copies(const Handle& produce_batch, wire::RecordNumber record);
  /// Whether a destination other than that stream is bound to the run's topic.
  [[nodiscard]] bool has_copies(const Bytes& run, CatalogVersion stream) const;
  void fan_out(const Handle& produce_batch);
  static void settle(ProduceBatch& produce_batch);

  Environment environment_;
  routing::Cluster& cluster_;
  client::Operations& operations_;
  std::map<PartitionId, routing::Producer> producers_;
  CatalogVersion bindings_;
  routing::FilterIndex index_;
  routing::LiveFanout fanout_;
  /// Since when batches also go to live subscribers (empty while they do not), and how often that
  /// fan-out has stopped.
  std::optional<MonotonicTime> fanning_out_since_;
  std::uint64_t fanout_stops_ = 0;
};

}  // namespace weir::kafka
