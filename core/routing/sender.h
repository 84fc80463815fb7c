#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/routing/filter_index.h"
#include "core/routing/outbox.h"
#include "weir/message.h"

namespace weir::routing {

/// Publishes: matches each message against the bindings, and batches its copies by partition.
///
/// Nodes refuse writes made under stale bindings. When the bindings change, every unfinished
/// message is matched again, in order, and gains the copies that it lacks. A message that matches
/// nothing is held until a node has confirmed the bindings.
class Sender {
 public:
  struct Settings {
    Duration timeout{};
    std::size_t max_batch_bytes = 0;
    std::size_t max_batches_in_flight = 0;
  };

  Sender(Environment environment, Cluster& cluster, Settings settings);

  /// `done` is called once, never from inside this call.
  void publish(Message message, Completion<Acknowledgement> done);
  /// The cluster has adopted a newer map.
  void on_map();
  /// Ends every publish now.
  void abandon(const Error& why);

 private:
  struct Publish {
    Message message;
    Completion<Acknowledgement> done;
    MonotonicTime deadline;
    /// The confirmation of the bindings that it waits for. Zero once it has a copy.
    std::uint64_t round = 0;
    CatalogVersion matched_under{};
    Acknowledgement acknowledgement{};
    std::size_t open_copies = 0;
    /// Copies that never reached a stream that has since been deleted. They are not reported.
    std::vector<std::size_t> void_copies{};
  };
  using Handle = std::list<Publish>::iterator;

  struct Rider {
    Handle publish;
    std::size_t copy = 0;
  };

  struct Lane {
    std::unique_ptr<Outbox> outbox;
    /// The messages in the outbox's newest request.
    std::shared_ptr<std::vector<Rider>> riders;
  };

  const std::vector<FilterIndex::Target>& match(const std::string& topic);
  void route(Handle publish);
  void board(Rider rider, const wire::DestinationMap& stream);
  void land(const std::vector<Rider>& riders, const WriteOutcome& outcome, bool deleted);
  void finish(Handle publish);
  void reject(Handle publish, Error why);
  void confirm_bindings();
  void release_held(std::uint64_t confirmed_round);
  void refuse_held(const Error& why);
  void watch_held(MonotonicTime deadline);

  Environment environment_;
  Cluster& cluster_;
  Settings settings_;
  std::list<Publish> publishes_;
  std::map<PartitionId, Lane> lanes_;

  CatalogVersion bindings_;
  FilterIndex index_;
  std::optional<std::string> cached_topic_;
  std::vector<FilterIndex::Target> cached_matches_;

  std::uint64_t rounds_begun_ = 0;
  bool confirming_ = false;
  std::optional<Error> last_failure_;
  Backoff backoff_;
  Timer pause_;
  Timer held_expiry_;
  Lifetime lifetime_;
};

}  // namespace weir::routing
