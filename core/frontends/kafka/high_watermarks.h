#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "core/client/operations.h"
#include "core/wire/stream.h"

namespace weir::kafka {

/// Caches the end offsets of the partitions that are being fetched from. Clients ask twice a second
/// whether anything is new, and each "no" would cost the leader a log entry. So all fetches of a
/// partition share one long poll instead.
class HighWatermarks {
 public:
  using Waiter = std::uint64_t;

  HighWatermarks(client::Operations& operations, Duration patience)
      : operations_(operations), patience_(patience) {}

  /// The partition's cached bounds, which may lag by a round trip. Null unless the partition is
  /// being followed.
  const wire::Bounds* find(PartitionId partition);
  /// Follows the partition until nobody has asked for a while, or its leader does not answer.
  void follow(PartitionId partition, const client::Place& place, wire::Bounds bounds);
  /// Records that the partition has been seen to reach `bounds`.
  void extend(PartitionId partition, wire::Bounds bounds);

  Waiter new_waiter() { return ++last_waiter_; }
  /// `wake` is requested whenever the partition has grown, or is followed no more.
  void enter(PartitionId partition, Waiter waiter, Deferred& wake) {
    waiters_[{partition, waiter}] = &wake;
  }
  void leave(PartitionId partition, Waiter waiter) { waiters_.erase({partition, waiter}); }

 private:
  struct Followed {
    client::Place place;
    wire::Bounds bounds;
    /// A fetch has asked about the partition since the current long poll was sent.
    bool wanted = false;
  };

  void watch(PartitionId partition);
  void wake(PartitionId partition);

  client::Operations& operations_;
  Duration patience_;
  std::map<PartitionId, Followed> followed_;
  std::map<std::pair<PartitionId, Waiter>, Deferred*> waiters_;
  Waiter last_waiter_ = 0;
};

}  // namespace weir::kafka
