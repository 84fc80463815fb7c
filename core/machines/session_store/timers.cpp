#include "core/machines/session_store/timers.h"

#include <algorithm>
#include <utility>

namespace weir::session_store {
namespace {

constexpr std::size_t kTimeBytes = sizeof(std::uint64_t);

PartitionTime time_in(std::string_view key) {
  std::uint64_t count = 0;
  for (const char byte : key.substr(kPartBytes, kTimeBytes)) {
    count = count << 8U | static_cast<unsigned char>(byte);
  }
  return PartitionTime(Duration(count));
}

}  // namespace

std::string Timers::key(PartitionTime time, std::string_view row) const {
  return key_of(part_, static_cast<std::uint64_t>(time.time_since_epoch().count())).append(row);
}

void Timers::set(PartitionTime time, std::string_view row) {
  const std::string added = key(time, row);
  table_.put(added, {});
  if (!from_ || added < *from_) from_ = added;
}

std::optional<PartitionTime> Timers::earliest() const {
  return from_ ? std::optional(time_in(*from_)) : std::nullopt;
}

void Timers::fetch() const {
  constexpr std::size_t kRows = 256;
  table_.fetch_listing({key_of(part_), from_.value(), kRows, table_.sizes().memtable_bytes,
                        /*with_values=*/false});
}

void Timers::take(PartitionTime time, std::deque<std::string>& rows) {
  table::Listing page = table_.take_listing();
  from_ = std::move(page.next);
  for (auto& [timer, nothing] : page.rows) {
    if (time_in(timer) > time) {
      from_ = std::move(timer);
      return;
    }
    table_.erase(timer);
    rows.push_back(timer.substr(kPartBytes + kTimeBytes));
  }
}

}  // namespace weir::session_store
