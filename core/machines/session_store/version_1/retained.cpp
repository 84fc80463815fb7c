#include "core/machines/session_store/version_1/retained.h"

#include "core/base/assert.h"
#include "core/routing/topics.h"

namespace weir::session_store::version_1 {
namespace {

constexpr std::uint64_t kMaxRetainedBytes = std::uint64_t{256} << 20U;

std::uint64_t retained_bytes(std::string_view topic, const Bytes& record) {
  constexpr std::size_t kFixedBytes = 192;
  return kFixedBytes + topic.size() + record.size();
}

}  // namespace

Retained::Retained(Table table) : table_(std::move(table)) {
  for (auto& entry : table_) {
    // A slice of the snapshot would keep the whole snapshot in memory.
    entry.second.record = Bytes::copy_of(entry.second.record.view());
    index(entry);
  }
}

void Retained::index(const Table::value_type& entry) {
  bytes_ += retained_bytes(entry.first, entry.second.record);
  if (entry.second.expires) expiries_.emplace(*entry.second.expires, entry.first);
}

void Retained::erase(Table::iterator entry) {
  WEIR_ASSERT(entry != table_.end());
  WEIR_ASSERT(bytes_ >= retained_bytes(entry->first, entry->second.record));
  bytes_ -= retained_bytes(entry->first, entry->second.record);
  if (entry->second.expires) expiries_.erase({*entry->second.expires, entry->first});
  table_.erase(entry);
}

bool Retained::keep(const Record& record, wire::Qos qos) {
  const std::string_view topic = record.message.topic;
  const Bytes encoded = record.message.payload.value_or("").empty() ? Bytes() : encode(record);
  const auto old = table_.find(topic);
  const std::uint64_t freed = old == table_.end() ? 0 : retained_bytes(topic, old->second.record);
  if (!encoded.empty() && bytes_ - freed + retained_bytes(topic, encoded) > kMaxRetainedBytes) {
    return false;
  }
  if (old != table_.end()) erase(old);
  if (!encoded.empty()) index(*table_.emplace(topic, Kept{encoded, qos, record.expires}).first);
  return true;
}

void Retained::expire(PartitionTime now) {
  while (!expiries_.empty() && expiries_.begin()->first <= now) {
    erase(table_.find(expiries_.begin()->second));
  }
}

std::vector<const Retained::Kept*> Retained::matching(std::string_view filter) const {
  std::vector<const Kept*> found;
  const std::size_t wildcard = filter.find_first_of("+#");
  if (wildcard == std::string_view::npos) {
    if (const auto one = table_.find(filter); one != table_.end()) found.push_back(&one->second);
    return found;
  }
  // The prefix leaves out its last slash, since "a/#" matches "a".
  const std::string_view prefix = filter.substr(0, wildcard == 0 ? 0 : wildcard - 1);
  for (auto each = table_.lower_bound(prefix);
       each != table_.end() && each->first.starts_with(prefix); ++each) {
    if (routing::covers(filter, each->first)) found.push_back(&each->second);
  }
  return found;
}

}  // namespace weir::session_store::version_1
