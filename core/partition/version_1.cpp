#include "core/partition/version_1.h"

#include <algorithm>
#include <utility>

namespace weir::partition::version_1 {

Offset next_after(const Sender::Key& batch) {
  constexpr std::uint64_t kModulus = std::uint64_t{1} << 31U;
  const auto records = static_cast<std::uint32_t>(std::get<std::uint64_t>(batch));
  return Offset((std::get<Offset>(batch).value + records) % kModulus);
}

Sequences::State sequences_of(Producers producers, EffectSenders effects) {
  Sequences::State all;
  for (auto& [id, producer] : producers) {
    Sender& sender = all[{Origin::producer, id.value}];
    sender.next = Offset(producer.first.value);
    for (Record& record : producer.records) {
      sender.used.first = record.time;
      sender.records[{0, sender.next, 0}] = std::move(record);
      ++sender.next;
    }
  }
  for (auto& [id, old] : effects) {
    Sender& sender = all[{Origin::effect, id}];
    sender = {old.numbering, old.generation, std::move(old.floors)};
    sender.used.second = old.used;
    for (auto& [key, receipt] : old.receipts) {
      if (old.numbering == wire::Numbering::chained && receipt.sequence == old.used) {
        sender.next = next_after(key);
      }
      sender.records[key] = {std::move(receipt), {}, {}};
    }
  }
  return all;
}

}  // namespace weir::partition::version_1
