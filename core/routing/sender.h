#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/routing/filter_index.h"
#include "core/routing/live_fanout.h"
#include "core/routing/producer.h"
#include "weir/message.h"

namespace weir::routing {

/// Indexes the map's bindings. Each target is a position in `map.destinations`, and is valid until
/// the bindings change.
FilterIndex index_bindings(const wire::ClusterMap& map);

/// The one destination that may get a copy of a message, and the id that it is to remember in place
/// of the message's own.
struct Addressee {
  std::string destination;
  std::string id;
};

/// Publishes: matches each message against the bindings, and batches its copies by partition.
///
/// Nodes refuse writes made under stale bindings. When a destination's bindings change, the writes
/// in flight to that destination are withdrawn, and every unfinished message is matched again, in
/// order.
///
/// A sender also sends live copies while someone subscribes. It learns of a subscriber when a
/// leader refuses a write. A message that matches no destination is always fanned out, because the
/// node's answer confirms the bindings.
class Sender {
 public:
  struct Settings {
    Duration timeout{};
    std::size_t max_batch_bytes = 0;
    std::size_t max_batches_in_flight = 0;
  };

  Sender(Environment environment, Cluster& cluster, Settings settings);

  /// `done` is called once, never from inside this call.
  void publish(Message message, Completion<Acknowledgement> done,
               std::optional<wire::Effect> effect = std::nullopt,
               std::optional<Addressee> only = std::nullopt);
  /// Whether no destination is bound to the topic, if these are the latest bindings.
  [[nodiscard]] bool is_unbound(std::string_view topic, CatalogVersion bindings) const {
    return mapped() && bindings_ == bindings && index_.match(topic).empty();
  }
  /// Whether none of these destinations is bound to the topic, likewise.
  [[nodiscard]] bool avoids(std::string_view topic, const std::vector<std::string>& destinations,
                            CatalogVersion bindings) const;
  /// The cluster has adopted a newer map.
  void on_map();
  /// Ends every publish now.
  void abandon(const Error& why);

 private:
  /// The progress of a message's copy for one destination.
  struct CopyState {
    enum class State : std::uint8_t {
      cancelled,  ///< No try was stored, and the copy is not reported.
      waiting,    ///< For a withdrawal to end.
      held,       ///< Until it, or an earlier message, has looked back.
      appended,
      ended,
    };

    struct Hold {
      PartitionId partition;
      /// How many of its key's earlier homes have yet to answer.
      std::uint32_t looks = 0;
      /// One of them knew the message or could not be asked, which has given the copy its outcome.
      bool decided = false;
    };

    /// Identifies the destination by its first partition, since a name can be used again.
    PartitionId destination;
    State state = State::cancelled;
    Copy copy{};
    Hold hold{};
  };

  enum class Fanout : std::uint8_t { not_yet, under_way, taken, failed };

  struct Publish {
    Message message;
    Completion<Acknowledgement> done;
    MonotonicTime deadline;
    /// Counts the sender's publishes, from 1.
    std::uint64_t number = 0;
    std::optional<wire::Effect> effect{};
    std::vector<CopyState> copies{};
    Fanout fanout = Fanout::not_yet;
    /// The error to report if the publish ends with no copy.
    std::optional<Error> failure{};
    std::unique_ptr<Addressee> only{};

    [[nodiscard]] bool has(CopyState::State state) const;
    [[nodiscard]] bool travels() const {
      return has(CopyState::State::waiting) || has(CopyState::State::held) ||
             has(CopyState::State::appended);
    }
  };
  using Handle = std::list<Publish>::iterator;

  struct BatchEntry {
    Handle publish;
    std::size_t copy = 0;
  };

  struct PartitionQueue {
    std::string destination;
    std::uint32_t index = 0;
    /// As in a `wire::Write`.
    std::uint32_t partitions = 0;
    CatalogVersion rebound;
    /// The destination has a receipt capacity.
    bool counts_ids = false;
    std::unique_ptr<Producer> producer;
    /// The messages in the producer's newest request.
    std::shared_ptr<std::vector<BatchEntry>> entries;
    /// The number of the latest publish that the partition may hold. Appending an earlier one would
    /// break the order.
    std::uint64_t reached = 0;
    /// The latest for which a node has confirmed the bindings. A binding that comes later came
    /// after all earlier publishes began, so they need no copy for it.
    std::uint64_t confirmed = 0;
    /// In order.
    std::deque<BatchEntry> held;
  };

  [[nodiscard]] bool mapped() const { return bindings_ != CatalogVersion(); }
  /// Chooses a partition of a queue.
  static std::uint32_t spread(const Publish& publish, std::uint32_t partitions);
  void route(Handle publish);
  void route_all();
  PartitionQueue& queue_of(const wire::DestinationMap& destination, std::uint32_t partition);
  void append(BatchEntry entry, PartitionQueue& queue);
  void add_to_batch(BatchEntry entry, PartitionQueue& queue, bool looks_back);
  void complete(PartitionId partition, const std::vector<BatchEntry>& entries,
                const WriteOutcome& outcome);
  void start_fanout();
  void fan_out(Handle publish);
  /// Completes the publish, unless a copy or its fan-out is still pending.
  void conclude(Handle publish);
  bool admit(Handle publish);
  void reject(Handle publish, Error why);
  void resume_queues();
  void fetch_first_map();
  void expire();
  void give_up_waiting(Handle publish, const Error& why);

  // sender_look_back.cpp
  void hold_or_append(BatchEntry entry, const wire::DestinationMap& destination,
                      PartitionQueue& queue);
  void complete_looks(PartitionId partition, const std::vector<BatchEntry>& entries,
                      const WriteOutcome& outcome);
  void release_held(PartitionQueue& queue);
  /// Returns whether a stream has settled.
  bool finish_settling();

  Environment environment_;
  Cluster& cluster_;
  Settings settings_;
  std::list<Publish> publishes_;
  std::uint64_t published_ = 0;
  std::map<PartitionId, PartitionQueue> queues_;
  /// The names of the streams that settle.
  std::set<std::string> settling_;

  CatalogVersion bindings_;
  FilterIndex index_;
  std::vector<FilterIndex::Target> matches_;

  LiveFanout fanout_;
  /// When live fan-out was last asked for. Empty while fan-out is off.
  std::optional<MonotonicTime> fanning_out_since_;

  bool fetching_ = false;
  bool closed_ = false;
  /// The tries to get the first map.
  Retry retry_;
  Expiry expiry_;
  Deferred resume_;
  Lifetime lifetime_;
};

}  // namespace weir::routing
