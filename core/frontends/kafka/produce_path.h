#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/frontends/kafka/records.h"
#include "core/routing/filter_index.h"
#include "core/routing/live_fanout.h"
#include "core/routing/outbox.h"

namespace weir::kafka {

/// Stores a produced batch: first in the partition that the request names, and then in the other
/// destinations that are bound to its topic. Also sends the batch to live subscribers.
class ProducePath {
 public:
  /// Receives the offset of the batch's first record.
  using Done = std::function<void(const Checked<Offset>&)>;

  ProducePath(Environment environment, routing::Cluster& cluster)
      : environment_(environment), cluster_(cluster), fanout_(environment, cluster) {}

  /// `done` is called once, never from inside this call. Producer ids are scoped to `user`.
  void store(const wire::DestinationMap& stream, std::uint32_t partition, Produced produced,
             const std::string& user, MonotonicTime deadline, Done done);
  void on_map();

 private:
  struct ProduceBatch {
    PartitionId partition;
    CatalogVersion created;
    Bytes run;
    std::optional<wire::Effect> effect;
    MonotonicTime deadline;
    Done done;
    /// The value of `fanout_stops_` when the batch was sent.
    std::uint64_t fanout_stops = 0;
    Checked<Offset> result{};
    /// Writes that have not ended: the batch itself, its copies, and its live fan-out.
    std::size_t open = 1;
  };
  using Handle = std::shared_ptr<ProduceBatch>;

  routing::Outbox& outbox_of(const wire::DestinationMap& destination, std::uint32_t partition);
  void on_stored(const Handle& produce_batch, const routing::WriteOutcome& outcome);
  void copy(const Handle& produce_batch, const wire::DestinationMap& destination, Offset first);
  void fan_out(const Handle& produce_batch);
  static void settle(ProduceBatch& produce_batch);

  Environment environment_;
  routing::Cluster& cluster_;
  std::map<PartitionId, routing::Outbox> outboxes_;
  CatalogVersion bindings_;
  routing::FilterIndex index_;
  routing::LiveFanout fanout_;
  /// Since when batches also go to live subscribers (empty while they do not), and how often that
  /// fan-out has stopped.
  std::optional<MonotonicTime> fanning_out_since_;
  std::uint64_t fanout_stops_ = 0;
};

}  // namespace weir::kafka
