#include "core/partition/receipts.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/assert.h"
#include "core/partition/sections.h"

namespace weir::partition {
namespace {

/// A producer goes to the table after this much silence, or once those at hand take this much.
constexpr Duration kAtHandFor = std::chrono::minutes(2);
constexpr std::uint64_t kMaxBytesAtHand = std::uint64_t{32} << 20U;
/// For a partition whose table stays in memory.
constexpr std::uint64_t kMaxReceiptBytes = std::uint64_t{192} << 20U;

std::uint64_t hash_of(std::uint64_t identity, const Record& record) {
  const auto* result = std::get_if<std::string>(&record.receipt.result);
  std::uint64_t running = result != nullptr ? hash(*result, identity) : ~identity;
  for (const std::uint64_t part :
       {record.receipt.sequence.value, record.receipt.epoch.value, record.request.value,
        static_cast<std::uint64_t>(record.time.time_since_epoch().count())}) {
    running = mix(running, part);
  }
  return running + record.receipt.repeats.size();
}

std::uint64_t identity_of(ProducerId id, ProducerSequence sequence) {
  return mix(id.value, sequence.value);
}

}  // namespace

void Receipts::count_in(std::uint64_t identity, const Record& record) {
  sum_ += hash_of(identity, record);
  bytes_ += record.bytes();
}

void Receipts::count_out(std::uint64_t identity, const Record& record) {
  WEIR_ASSERT(bytes_ >= record.bytes());
  sum_ -= hash_of(identity, record);
  bytes_ -= record.bytes();
}

Receipts::Receipts(State state, table::Table& table, trace::Tracer tracer)
    : table_(table),
      tracer_(tracer),
      limits_(state.limits),
      producers_(std::move(state.producers)),
      horizon_(state.horizon),
      ids_(std::move(state.ids), table, tracer) {
  ids_.import(state.unmoved_ids, limits_);
  for (const auto& [id, producer] : producers_) index(id, producer);
}

void Receipts::index(ProducerId id, const Producer& producer) {
  // `decode_partition` refuses a snapshot that has a producer without records.
  WEIR_ASSERT(!producer.records.empty());
  producers_by_age_.emplace(producer.records.back().time, id);
  for (std::size_t i = 0; i < producer.records.size(); ++i) {
    count_in(identity_of(id, producer.first + i), producer.records[i]);
  }
}

void Receipts::fetch(const wire::Write& write, bool next) {
  ids_.fetch(write, next);
  if (!producers_.contains(write.producer.id)) {
    table_.reader().find(key_in(Section::producers, write.producer.id.value));
  }
}

Receipts::Producers::iterator Receipts::recall(ProducerId id) {
  if (const auto at_hand = producers_.find(id); at_hand != producers_.end()) return at_hand;
  table::Lookup stored = table_.reader().find(key_in(Section::producers, id.value));
  WEIR_ASSERT(stored.known);
  if (!stored.value || stamp_of(*stored.value) < horizon_) return producers_.end();
  std::optional<Producer> producer =
      decode<Producer>(Bytes(std::move(*stored.value)).slice(kStampBytes));
  if (!producer || producer->records.empty()) return producers_.end();
  tracer_.probe(Probe::sender_recalled);
  index(id, *producer);
  // The row stays. It is replaced when the producer next goes there, and expires no later.
  return producers_.emplace(id, std::move(*producer)).first;
}

wire::ResponseBody Receipts::settle(const wire::Write& write, PartitionTime now,
                                    bool rejects_for_good, const Ids::Apply& apply) {
  const wire::ProducerStamp& stamp = write.producer;
  const Digest request(hash(write.command.view()));
  const auto known = recall(stamp.id);
  ProducerSequence next = stamp.floor;
  bool given_up = false;
  if (known != producers_.end()) {
    const Producer& producer = known->second;
    WEIR_ASSERT(!producer.records.empty());
    given_up = stamp.sequence < producer.first;
    if (!given_up && stamp.sequence - producer.first < producer.records.size()) {
      wire::Written again = replay(producer.records[stamp.sequence - producer.first], request,
                                   write.id, write.route.epoch, tracer_);
      again.time = now;
      return again;
    }
    next = std::max(next, producer.first + producer.records.size());
  }
  if (given_up || write.first_try < horizon_) {
    tracer_.probe(Probe::retry_expired);
    return wire::Expired{now};
  }
  // A request sent behind a withdrawn one is withdrawn too, or it would overtake the withdrawn one.
  if (known != producers_.end() && known->second.records.back().receipt.withdrawn() &&
      stamp.floor < known->second.first + known->second.records.size()) {
    return wire::Written{known->second.records.back().receipt, /*replayed=*/false, now};
  }
  if (stamp.sequence != next) {
    tracer_.probe(Probe::sequence_gap_refused);
    return wire::Gap{};
  }
  if (std::optional<Error> full = lack_of_room(known == producers_.end())) return std::move(*full);

  tracer_.probe(Probe::write_withdrawn, write.withdraw);
  Result<wire::Written> written =
      write.withdraw ? wire::Written{{Sequence(), write.route.epoch,
                                      Error{ErrorCode::superseded, "withdrawn"}}}
                     : ids_.settle(write, request, {now, limits_, rejects_for_good}, apply);
  if (!written) return std::move(written.error());
  written->time = now;
  remember(stamp, {written->receipt, request, now});
  return std::move(*written);
}

std::optional<Error> Receipts::lack_of_room(bool new_producer) const {
  // Entries of version 1 must be refused again as they were the first time.
  const bool crowded = !table_.started() && new_producer && limits_.capacity != 0 &&
                       producers_.size() >= limits_.capacity;
  if (table_.flushes() || (!crowded && bytes_ + ids_.counted().bytes < kMaxReceiptBytes)) {
    return std::nullopt;
  }
  return Error{ErrorCode::overloaded, "the partition's receipts are at their limit"};
}

void Receipts::remember(const wire::ProducerStamp& stamp, Record record) {
  Producer& producer = producers_[stamp.id];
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

void Receipts::expire(PartitionTime now, PartitionTime kept_since) {
  // Every producer at hand has exactly one place in the order of age.
  WEIR_ASSERT(producers_by_age_.size() == producers_.size());
  const PartitionTime window_began = now - wire::retry_window(limits_.window);
  horizon_ = std::max(horizon_, window_began);
  ids_.expire(limits_.window != Duration() ? window_began : std::min(window_began, kept_since),
              limits_);
  while (!producers_by_age_.empty()) {
    const auto [time, id] = *producers_by_age_.begin();
    const bool crowded = producers_.size() > table_.sizes().senders ||
                         (producers_.size() > 1 && bytes_ > kMaxBytesAtHand);
    if (time >= horizon_ && !(table_.flushes() && (crowded || time < now - kAtHandFor))) break;
    Producer& producer = producers_.at(id);
    // An expired producer may be the one of this entry, and its row was not fetched. No flush
    // keeps the row that stands in for that.
    if (time >= horizon_ || table_.has_files()) {
      std::string value;
      begin_stamped(value, time);
      Encoder{value}(producer);
      table_.put(key_in(Section::producers, id.value), value);
    }
    forget_below(id, producer, producer.first + producer.records.size());
    producers_.erase(id);
    producers_by_age_.erase(producers_by_age_.begin());
  }
  WEIR_ASSERT(!producers_.empty() || bytes_ == 0);
}

void Receipts::revise(const wire::ReceiptLimits& limits) {
  if (limits.revision > limits_.revision) limits_ = limits;
}

std::optional<Duration> Receipts::longest_idle() const {
  const Duration window = wire::retry_window(limits_.window);
  if (!producers_.empty()) return table_.flushes() ? std::min(window, kAtHandFor) : window;
  return ids_.counted().count > 0 ? std::optional(window) : std::nullopt;
}

bool Receipts::obsolete(std::string_view key, std::string_view value) const {
  if (key.starts_with(static_cast<char>(Section::ids)))
    return stamp_of(value) < ids_.state().horizon;
  return key.starts_with(static_cast<char>(Section::producers)) && stamp_of(value) < horizon_;
}

}  // namespace weir::partition
