#include "core/partition/outbox.h"

#include <algorithm>

#include "core/base/assert.h"
#include "core/partition/sections.h"
#include "core/wire/live.h"

// A record's row is one byte that says whether it is live, and then its run.

namespace weir::partition {

TableOutbox::TableOutbox(State& state, table::Table& table) : state_(state), table_(table) {
  for (const auto& [number, size] : state_.waiting) bytes_ += size;
}

RecordNumber TableOutbox::emit(const Bytes& run, bool live) {
  const RecordNumber number = std::exchange(state_.next, state_.next + 1);
  table_.put(key_in(Section::outbox, number.value),
             std::string(1, static_cast<char>(live)).append(run.view()));
  state_.waiting.emplace_back(number, static_cast<std::uint32_t>(run.size()));
  bytes_ += run.size();
  return number;
}

void TableOutbox::remove_up_to(RecordNumber last) {
  for (auto& waiting = state_.waiting; !waiting.empty() && waiting.front().first <= last;
       waiting.pop_front()) {
    table_.erase(key_in(Section::outbox, waiting.front().first.value));
    bytes_ -= waiting.front().second;
  }
}

void TableOutbox::remove_each(const std::vector<RecordNumber>& numbers) {
  if (numbers.empty()) return;
  using Waiting = std::pair<RecordNumber, std::uint32_t>;
  const auto erase_row = [&](const Waiting& each) {
    if (!std::ranges::binary_search(numbers, each.first)) return false;
    table_.erase(key_in(Section::outbox, each.first.value));
    bytes_ -= each.second;
    return true;
  };
  auto& waiting = state_.waiting;
  const auto end = std::ranges::upper_bound(waiting, numbers.back(), {}, &Waiting::first);
  const auto first = std::ranges::lower_bound(waiting, numbers.front(), {}, &Waiting::first);
  waiting.erase(std::remove_if(first, end, erase_row), end);
}

void TableOutbox::read(RecordNumber after, std::size_t max_bytes,
                       Completion<std::vector<OutboxRecord>> done) const {
  WEIR_ASSERT(after < latest());
  std::vector<OutboxRecord> records;
  auto next = std::ranges::upper_bound(state_.waiting, after, {},
                                       &std::pair<RecordNumber, std::uint32_t>::first);
  for (std::size_t bytes = 0; next != state_.waiting.end() && (bytes == 0 || bytes < max_bytes) &&
                              records.size() < wire::kMaxMessagesInALiveBatch;
       bytes += next++->second) {
    records.push_back({next->first, {}});
  }
  table_.read(
      [records, done](table::Reader& reader) mutable {
        for (OutboxRecord& record : records) {
          if (!record.run.empty()) continue;
          table::Lookup row = reader.find(key_in(Section::outbox, record.number.value));
          if (!row.value || row.value->empty()) continue;
          record.live = row.value->front() != 0;
          record.run = Bytes(std::move(*row.value)).slice(1);
        }
        if (!reader.waits()) done(std::move(records));
      },
      [done](const Error& why) { done(fail(why)); });
}

}  // namespace weir::partition
