#include "core/frontends/api/watches.h"

#include <utility>

namespace weir::api {

void Watches::add(const Spot& spot, std::weak_ptr<Callback> news) {
  const auto [entry, fresh] = waiters_.try_emplace(spot);
  entry->second.push_back(std::move(news));
  if (fresh) poll(spot);
}

void Watches::poll(const Spot& spot) {
  constexpr Duration kPollTime = std::chrono::seconds(5);
  session_.reader().fetch(
      {spot.stream, spot.partition, spot.end, /*max_bytes=*/1, kPollTime, spot.stream_id},
      lifetime_.guard([this, spot](const Result<std::vector<StoredMessage>>& fetched) {
        auto& waiting = waiters_.at(spot);
        std::erase_if(waiting, [](const auto& each) { return each.expired(); });
        if (fetched && fetched->empty() && !waiting.empty()) return poll(spot);
        const auto ended = waiters_.extract(spot);
        for (const std::weak_ptr<Callback>& each : ended.mapped()) {
          if (const std::shared_ptr<Callback> news = each.lock()) (*news)();
        }
      }));
}

}  // namespace weir::api
