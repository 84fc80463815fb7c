#include "core/partition/outbox.h"

#include <algorithm>

#include "core/base/assert.h"
#include "core/partition/sections.h"
#include "core/wire/live.h"

// A parcel's row is one byte that says whether it is live, and then its run.

namespace weir::partition {

TableOutbox::TableOutbox(State state, table::Table& table)
    : state_(std::move(state)), table_(table) {
  for (const auto& [number, size] : state_.waiting) bytes_ += size;
}

ParcelNumber TableOutbox::emit(const Bytes& run, bool live) {
  const ParcelNumber number = std::exchange(state_.next, state_.next + 1);
  table_.put(key_in(Section::outbox, number.value),
             std::string(1, static_cast<char>(live)).append(run.view()));
  state_.waiting.emplace_back(number, static_cast<std::uint32_t>(run.size()));
  bytes_ += run.size();
  return number;
}

void TableOutbox::remove_up_to(ParcelNumber last) {
  for (auto& waiting = state_.waiting; !waiting.empty() && waiting.front().first <= last;
       waiting.pop_front()) {
    table_.erase(key_in(Section::outbox, waiting.front().first.value));
    bytes_ -= waiting.front().second;
  }
}

void TableOutbox::read(ParcelNumber after, std::size_t max_bytes,
                       Completion<std::vector<Parcel>> done) const {
  WEIR_ASSERT(after < latest());
  std::vector<Parcel> parcels;
  auto next = std::ranges::upper_bound(state_.waiting, after, {},
                                       &std::pair<ParcelNumber, std::uint32_t>::first);
  for (std::size_t bytes = 0; next != state_.waiting.end() && (bytes == 0 || bytes < max_bytes) &&
                              parcels.size() < wire::kMaxMessagesInALiveBatch;
       bytes += next++->second) {
    parcels.push_back({next->first, {}});
  }
  table_.read(
      [parcels, done](table::Reader& reader) mutable {
        for (Parcel& parcel : parcels) {
          if (!parcel.run.empty()) continue;
          table::Lookup row = reader.find(key_in(Section::outbox, parcel.number.value));
          if (!row.value || row.value->empty()) continue;
          parcel.live = row.value->front() != 0;
          parcel.run = Bytes(std::move(*row.value)).slice(1);
        }
        if (!reader.waits()) done(std::move(parcels));
      },
      [done](const Error& why) { done(fail(why)); });
}

}  // namespace weir::partition
