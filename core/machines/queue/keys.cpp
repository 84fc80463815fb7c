// How a queue that keeps each key's order learns its messages' keys. The messages are on disk, and
// the ledger needs a key when it gives a message its row. So while the ledger has no use for more
// rows, each run's keys wait in the table, and chores bring them to the ledger later.

#include <algorithm>

#include "core/machines/queue/queue.h"
#include "core/partition/sections.h"

namespace weir::queue {
namespace {

constexpr std::size_t kRunsInAChore = 1024;
constexpr std::size_t kKeyBytesInAChore = std::size_t{64} << 10U;

std::vector<KeyHash> keys_of(const Bytes& run) {
  std::vector<KeyHash> keys;
  for (Decoder decoder(run); !decoder.at_end();) {
    MessageView message;
    decoder(message);
    keys.emplace_back(message.key ? hash(*message.key) | 1U : 0);
  }
  return keys;
}

std::string row_of_keys(Offset first) {
  return partition::sorted_key_in(partition::Section::keys, first.value);
}

}  // namespace

void Queue::note_keys(Offset first, const Bytes& run) {
  const std::vector<KeyHash> keys = keys_of(run);
  if (keys_from_ != first || !ledger_.wants_keys()) {
    return table_.put(row_of_keys(first), encode_string(keys));
  }
  ledger_.line_up(first, keys);
  keys_from_ = log().next();
}

bool Queue::has_chore() const {
  return rules().ordered && keys_from_ < log().next() &&
         (ledger_.wants_keys() || keys_from_ < ledger_.state().fresh);
}

void Queue::fetch_chore() {
  table_.fetch_listing({partition::key_in(partition::Section::keys, ""), row_of_keys(keys_from_),
                        kRunsInAChore,
                        std::min<std::size_t>(kKeyBytesInAChore, table_.sizes().memtable_bytes)});
}

void Queue::do_chore() {
  table::Listing page = table_.take_listing();
  for (auto& [row, value] : page.rows) {
    if (!has_chore()) return;
    tracer().probe(Probe::queue_keys_recalled);
    const Offset first(partition::number_in_sorted(row));
    table_.erase(row, value.size());
    const auto keys = decode<std::vector<KeyHash>>(Bytes(std::move(value))).value();
    ledger_.line_up(first, keys);
    keys_from_ = first + keys.size();
  }
  // Only a salvage leaves messages without their keys.
  keys_from_ = page.next ? Offset(partition::number_in_sorted(*page.next)) : log().next();
  ledger_.line_up(keys_from_, {});
}

}  // namespace weir::queue
