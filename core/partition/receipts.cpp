#include "core/partition/receipts.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/assert.h"

namespace weir::partition {
namespace {

std::uint64_t hash_of(std::uint64_t identity, const Receipts::Record& record) {
  const auto* result = std::get_if<std::string>(&record.receipt.result);
  std::uint64_t running = result != nullptr ? hash(*result, identity) : ~identity;
  for (const std::uint64_t part :
       {record.receipt.sequence.value, record.receipt.epoch.value, record.request.value,
        static_cast<std::uint64_t>(record.time.time_since_epoch().count())}) {
    running = mix(running, part);
  }
  return running;
}

std::uint64_t identity_of(ProducerId id, ProducerSequence sequence) {
  return mix(id.value, sequence.value);
}

/// Results may be large, so the number of receipts does not bound them.
constexpr std::uint64_t kMaxReceiptBytes = std::uint64_t{192} << 20U;

std::uint64_t bytes_of(const Receipts::Record& record) {
  constexpr std::size_t kFixedBytes = 64;
  const auto* result = std::get_if<std::string>(&record.receipt.result);
  return kFixedBytes +
         (result != nullptr ? *result : std::get<Error>(record.receipt.result).message).size();
}

}  // namespace

void Receipts::count_in(std::uint64_t identity, const Record& record) {
  sum_ += hash_of(identity, record);
  bytes_ += bytes_of(record);
}

void Receipts::count_out(std::uint64_t identity, const Record& record) {
  WEIR_ASSERT(bytes_ >= bytes_of(record));
  sum_ -= hash_of(identity, record);
  bytes_ -= bytes_of(record);
}

Receipts::Receipts(Table table, trace::Tracer tracer) : table_(std::move(table)), tracer_(tracer) {
  for (auto entry = table_.ids.begin(); entry != table_.ids.end(); ++entry) {
    ids_by_age_.push_back(entry);
    count_in(hash(entry->first), entry->second);
  }
  std::ranges::sort(ids_by_age_, {}, [](IdEntry entry) { return entry->second.receipt.sequence; });
  for (const auto& [id, producer] : table_.producers) {
    // `decode_partition` refuses a snapshot that has a producer without records.
    WEIR_ASSERT(!producer.records.empty());
    producers_by_age_.emplace(producer.records.back().time, id);
    for (std::size_t i = 0; i < producer.records.size(); ++i) {
      count_in(identity_of(id, producer.first + i), producer.records[i]);
    }
  }
}

wire::ResponseBody Receipts::settle(const wire::Write& write, PartitionTime now,
                                    bool rejects_for_good,
                                    const std::function<Result<wire::Receipt>()>& apply) {
  const wire::ProducerStamp& stamp = write.producer;
  const Digest request(hash(write.command.view()));
  const auto known = table_.producers.find(stamp.id);
  ProducerSequence next = stamp.floor;
  bool given_up = false;
  if (known != table_.producers.end()) {
    const Producer& producer = known->second;
    WEIR_ASSERT(!producer.records.empty());
    given_up = stamp.sequence < producer.first;
    if (!given_up && stamp.sequence - producer.first < producer.records.size()) {
      return replay(producer.records[stamp.sequence - producer.first], request, write, now);
    }
    next = std::max(next, producer.first + producer.records.size());
  }
  if (given_up || write.first_try < now - table_.window) {
    tracer_.probe(Probe::retry_expired);
    return wire::Expired{now};
  }
  // A request sent behind a withdrawn one is withdrawn too, or it would overtake the withdrawn one.
  if (known != table_.producers.end() && known->second.records.back().receipt.withdrawn() &&
      stamp.floor < known->second.first + known->second.records.size()) {
    return wire::Written{known->second.records.back().receipt, /*replayed=*/false, now};
  }
  if (stamp.sequence != next) {
    tracer_.probe(Probe::sequence_gap_refused);
    return wire::Gap{};
  }

  const auto earlier = write.id ? table_.ids.find(*write.id) : table_.ids.end();
  const bool new_id = write.id && !write.withdraw && earlier == table_.ids.end();
  if (std::optional<Error> full = lack_of_room(known == table_.producers.end(), new_id)) {
    tracer_.probe(Probe::receipt_table_full);
    return std::move(*full);
  }
  wire::Written written{{}, /*replayed=*/false, now};
  if (write.withdraw) {
    tracer_.probe(Probe::write_withdrawn);
    written.receipt = {Sequence(), write.route.epoch, Error{ErrorCode::superseded, "withdrawn"}};
  } else if (earlier != table_.ids.end()) {
    written = replay(earlier->second, request, write, now);
  } else if (Result<wire::Receipt> receipt = apply()) {
    written.receipt = std::move(*receipt);
  } else {
    return receipt.error();
  }
  Record record{written.receipt, request, now};
  if (new_id && (rejects_for_good || std::holds_alternative<std::string>(record.receipt.result))) {
    ids_by_age_.push_back(table_.ids.emplace(*write.id, record).first);
    count_in(hash(*write.id), record);
  }
  remember(stamp, std::move(record));
  return written;
}

wire::Written Receipts::replay(const Record& earlier, Digest request, const wire::Write& write,
                               PartitionTime now) const {
  if (earlier.request != request) {
    tracer_.probe(Probe::receipt_conflict);
    const Error conflict{ErrorCode::conflict,
                         write.id ? fmt::format("the id '{}' was used with other data", *write.id)
                                  : "the producer's sequence was used with other data"};
    return {{Sequence(), write.route.epoch, conflict}, /*replayed=*/false, now};
  }
  tracer_.probe(Probe::receipt_replayed);
  tracer_.probe(Probe::receipt_replayed_after_handoff, earlier.receipt.epoch < write.route.epoch);
  return {earlier.receipt, /*replayed=*/true, now};
}

std::optional<Error> Receipts::lack_of_room(bool new_producer, bool new_id) const {
  if (bytes_ >= kMaxReceiptBytes) {
    return Error{
        ErrorCode::overloaded,
        fmt::format("the partition's receipts are at their limit of {} bytes", kMaxReceiptBytes)};
  }
  const bool ids_full = new_id && table_.ids.size() >= table_.capacity;
  if (!ids_full && !(new_producer && table_.producers.size() >= table_.capacity)) {
    return std::nullopt;
  }
  return Error{ErrorCode::overloaded,
               fmt::format("the partition remembers {} {}, which is its receipt capacity",
                           table_.capacity, ids_full ? "ids" : "producers")};
}

void Receipts::remember(const wire::ProducerStamp& stamp, Record record) {
  Producer& producer = table_.producers[stamp.id];
  if (!producer.records.empty()) {
    producers_by_age_.erase({producer.records.back().time, stamp.id});
    tracer_.probe(Probe::abandoned_sequence_skipped,
                  stamp.floor > producer.first + producer.records.size());
  }
  forget_below(stamp.id, producer, stamp.floor);
  if (producer.records.empty()) producer.first = stamp.sequence;
  // A producer's records have consecutive sequences.
  WEIR_ASSERT(stamp.sequence == producer.first + producer.records.size());
  producers_by_age_.emplace(record.time, stamp.id);
  count_in(identity_of(stamp.id, stamp.sequence), record);
  producer.records.push_back(std::move(record));
}

void Receipts::forget_below(ProducerId id, Producer& producer, ProducerSequence floor) {
  for (; !producer.records.empty() && producer.first < floor; ++producer.first) {
    count_out(identity_of(id, producer.first), producer.records.front());
    producer.records.pop_front();
  }
}

void Receipts::expire(PartitionTime now) {
  // Every id and every producer has exactly one place in the order of expiry.
  WEIR_ASSERT(ids_by_age_.size() == table_.ids.size());
  WEIR_ASSERT(producers_by_age_.size() == table_.producers.size());
  const PartitionTime oldest = now - table_.window;
  for (; !ids_by_age_.empty() && ids_by_age_.front()->second.time < oldest;
       ids_by_age_.pop_front()) {
    count_out(hash(ids_by_age_.front()->first), ids_by_age_.front()->second);
    table_.ids.erase(ids_by_age_.front());
  }
  while (!producers_by_age_.empty() && producers_by_age_.begin()->first < oldest) {
    const ProducerId id = producers_by_age_.extract(producers_by_age_.begin()).value().second;
    Producer& producer = table_.producers.at(id);
    forget_below(id, producer, producer.first + producer.records.size());
    table_.producers.erase(id);
  }
  WEIR_ASSERT(!empty() || (bytes_ == 0 && ids_by_age_.empty() && producers_by_age_.empty()));
}

std::optional<wire::Receipt> Receipts::find(const std::string& id) const {
  const auto found = table_.ids.find(id);
  if (found == table_.ids.end()) return std::nullopt;
  return found->second.receipt;
}

}  // namespace weir::partition
