#include "core/node/stragglers.h"

#include <chrono>
#include <utility>

#include "core/machines/queue/queue.h"

namespace weir::node {
namespace {

const queue::Queue* with_stragglers(const partition::Replica* replica) {
  if (replica == nullptr || !replica->leads() || replica->ownership().frozen) return nullptr;
  const std::optional<QueueCounts> counts = replica->machine().counts();
  if (!counts || counts->delayed + counts->parked == 0) return nullptr;
  return dynamic_cast<const queue::Queue*>(&replica->machine());
}

}  // namespace

void Stragglers::tick() {
  // A read may fail or find too much, and a proposal may be lost.
  constexpr Duration kPauseBetweenTries = std::chrono::seconds(10);
  const MonotonicTime now = context_.now();
  std::erase_if(searches_, [this](const auto& search) {
    return with_stragglers(replicas_.find(search.first)) == nullptr;
  });
  for (const auto& [group, replica] : replicas_.all()) {
    const queue::Queue* queue = with_stragglers(replica.get());
    if (queue == nullptr) continue;
    Search& search = searches_[group];
    std::erase_if(search.tried,
                  [&](const auto& each) { return now - each.second > kPauseBetweenTries; });
    const std::optional<Offset> segment = queue->sparse_segment(search.next);
    if (!segment || !search.tried.emplace(*segment, now).second) continue;
    queue->gather(*segment, lifetime_.guard([this, id = group](stream::Kept kept) {
      partition::Replica* still = replicas_.find(id);
      if (with_stragglers(still) == nullptr) return;
      still->propose(partition::InternalCommand{encode(stream::StoreCommand(std::move(kept)))});
    }));
  }
}

}  // namespace weir::node
