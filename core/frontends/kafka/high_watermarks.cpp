#include "core/frontends/kafka/high_watermarks.h"

#include <algorithm>

namespace weir::kafka {
namespace {

constexpr Duration kGrowthWait = std::chrono::seconds(10);

}  // namespace

const wire::Bounds* HighWatermarks::find(PartitionId partition) {
  const auto found = followed_.find(partition);
  if (found == followed_.end()) return nullptr;
  found->second.wanted = true;
  return &found->second.bounds;
}

void HighWatermarks::follow(PartitionId partition, const client::Place& place,
                            wire::Bounds bounds) {
  followed_.try_emplace(partition, Followed{place, bounds}).second ? watch(partition)
                                                                   : extend(partition, bounds);
}

void HighWatermarks::extend(PartitionId partition, wire::Bounds bounds) {
  const auto found = followed_.find(partition);
  if (found == followed_.end()) return;
  wire::Bounds& known = found->second.bounds;
  if (bounds.next > known.next) wake(partition);
  known = {std::max(known.earliest, bounds.earliest), std::max(known.next, bounds.next)};
}

void HighWatermarks::watch(PartitionId partition) {
  const Followed& followed = followed_.at(partition);
  operations_.long_poll<wire::Bounds>(
      followed.place, client::stream_query(wire::AwaitGrowth{followed.bounds.next}), kGrowthWait,
      patience_, [this, partition](const Result<wire::Bounds>& bounds) {
        if (bounds && std::exchange(followed_.at(partition).wanted, false)) {
          extend(partition, *bounds);
          return watch(partition);
        }
        followed_.erase(partition);
        wake(partition);
      });
}

void HighWatermarks::wake(PartitionId partition) {
  for (auto each = waiters_.lower_bound({partition, 0});
       each != waiters_.end() && each->first.first == partition; ++each) {
    each->second->request();
  }
}

}  // namespace weir::kafka
