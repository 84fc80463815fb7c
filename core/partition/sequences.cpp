#include "core/partition/sequences.h"

#include <algorithm>
#include <string>

#include "core/base/assert.h"
#include "core/partition/sections.h"

namespace weir::partition {
namespace {

std::string row_key(SenderId id) {
  return key_in(id.first == Origin::producer ? Section::producers : Section::effects, id.second);
}

/// Leaves out a rejection's reason, which a replay of version 1 may word differently.
std::uint64_t hash_of(SenderId id, const Sender::Records::value_type& keyed) {
  const auto& [key, record] = keyed;
  const auto& [segment, number, send] = key;
  const std::uint64_t identity = mix(mix(id.second, number.value), send + segment);
  const auto* result = std::get_if<std::string>(&record.receipt.result);
  std::uint64_t running = result != nullptr ? hash(*result, identity) : ~identity;
  for (const std::uint64_t part :
       {record.receipt.sequence.value, record.receipt.epoch.value, record.request.value,
        static_cast<std::uint64_t>(record.time.time_since_epoch().count())}) {
    running = mix(running, part);
  }
  return running + record.receipt.repeats.size() + record.receipt.version;
}

std::uint64_t hash_of_next(const Sequences::Entry& entry) {
  return mix(entry.first.second, entry.second.next.value);
}

}  // namespace

Sequences::Sequences(State state, table::Table& table, trace::Tracer tracer)
    : senders_(std::move(state)), table_(table), tracer_(tracer) {
  for (const Entry& entry : senders_) count_in(entry);
}

std::size_t Sequences::pool_index(Origin origin, wire::Numbering numbering) {
  if (origin != Origin::effect) return kNumberings + (origin == Origin::producer ? 0 : 1);
  return std::min(static_cast<std::size_t>(numbering), kNumberings - 1);
}

Sequences::Pool& Sequences::pool_of(const Entry& entry) {
  return pools_.at(pool_index(entry.first.first, entry.second.numbering));
}

void Sequences::count_in(const Entry& entry) {
  pool_of(entry).by_age.emplace(entry.second.used, entry.first);
  sum_ += hash_of_next(entry);
  for (const auto& record : entry.second.records) count(entry, record, /*in=*/true);
}

void Sequences::count(const Entry& entry, const Sender::Records::value_type& record, bool in) {
  // Entries of version 1 met their limits at these sizes.
  constexpr std::size_t kMoreForAnEffect = 64;
  const std::uint64_t size =
      record.second.bytes() + (entry.first.first == Origin::effect ? kMoreForAnEffect : 0);
  const std::uint64_t hashed = hash_of(entry.first, record);
  std::uint64_t& bytes = pool_of(entry).bytes;
  WEIR_ASSERT(in || bytes >= size);
  bytes = in ? bytes + size : bytes - size;
  sum_ = in ? sum_ + hashed : sum_ - hashed;
}

void Sequences::fetch(SenderId id) {
  if (!senders_.contains(id)) table_.reader().find(row_key(id));
}

const Sender* Sequences::look_up(SenderId id, table::Reader& reader,
                                 std::optional<Sender>& stored) const {
  if (const auto at_hand = senders_.find(id); at_hand != senders_.end()) return &at_hand->second;
  table::Lookup row = reader.find(row_key(id));
  stored =
      row.value ? decode<Sender>(Bytes(std::move(*row.value)).slice(kStampBytes)) : std::nullopt;
  return stored ? &*stored : nullptr;
}

Sequences::Entry* Sequences::find(SenderId id) {
  const auto found = senders_.find(id);
  return found == senders_.end() ? nullptr : &*found;
}

Sequences::Entry* Sequences::recall(SenderId id, PartitionTime horizon) {
  if (Entry* at_hand = find(id)) return at_hand;
  std::optional<Sender> stored;
  look_up(id, table_.reader(), stored);
  WEIR_ASSERT(!table_.waits());
  if (!stored || stored->used.first < horizon) return nullptr;
  tracer_.probe(Probe::sender_recalled);
  // The row stays, and is replaced when the sender next goes there.
  return &add(id, std::move(*stored));
}

Sequences::Entry& Sequences::add(SenderId id, Sender sender) {
  const auto [entry, added] = senders_.emplace(id, std::move(sender));
  WEIR_ASSERT(added);
  count_in(*entry);
  return *entry;
}

void Sequences::keep(Entry& entry, const Sender::Key& key, Record record, Sender::Use used) {
  auto& by_age = pool_of(entry).by_age;
  auto place = by_age.extract({std::exchange(entry.second.used, used), entry.first});
  place.value().first = used;
  by_age.insert(by_age.end(), std::move(place));
  Sender::Records& records = entry.second.records;
  const std::size_t before = records.size();
  const auto kept = records.emplace_hint(records.end(), key, std::move(record));
  WEIR_ASSERT(records.size() > before);
  count(entry, *kept, /*in=*/true);
}

void Sequences::forget(Entry& entry, Sender::Records::iterator first,
                       Sender::Records::iterator end) {
  for (auto each = first; each != end; ++each) count(entry, *each, /*in=*/false);
  entry.second.records.erase(first, end);
}

void Sequences::forget_all(Entry& entry) {
  forget(entry, entry.second.records.begin(), entry.second.records.end());
}

void Sequences::set_next(Entry& entry, Offset next) {
  sum_ -= hash_of_next(entry);
  entry.second.next = next;
  sum_ += hash_of_next(entry);
}

void Sequences::store(SenderId id) {
  // The other partitions are few, so their senders stay at hand.
  WEIR_ASSERT(id.first != Origin::outbox);
  const Sender& sender = senders_.at(id);
  std::string value;
  begin_stamped(value, sender.used.first);
  Encoder{value}(sender);
  table_.put(row_key(id), value);
}

void Sequences::remove(SenderId id) {
  const auto entry = senders_.find(id);
  WEIR_ASSERT(entry != senders_.end());
  forget_all(*entry);
  sum_ -= hash_of_next(*entry);
  pool_of(*entry).by_age.erase({entry->second.used, id});
  senders_.erase(entry);
}

}  // namespace weir::partition
