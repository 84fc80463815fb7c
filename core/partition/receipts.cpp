#include "core/partition/receipts.h"

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/partition/sections.h"

namespace weir::partition {
namespace {

/// A producer goes to the table after this much silence.
constexpr Duration kAtHandFor = std::chrono::minutes(2);
/// For a partition whose table stays in memory.
constexpr std::uint64_t kMaxReceiptBytes = std::uint64_t{192} << 20U;

SenderId sender_of(const wire::ProducerStamp& stamp) { return {Origin::producer, stamp.id.value}; }

Sender::Key key_of(ProducerSequence sequence) { return {0, Offset(sequence.value), 0}; }

}  // namespace

Receipts::Receipts(State state, Sequences& sequences, trace::Tracer tracer)
    : sequences_(sequences),
      producers_(sequences.pool(Origin::producer)),
      table_(sequences.table()),
      tracer_(tracer),
      limits_(state.limits),
      horizon_(state.horizon),
      ids_(std::move(state.ids), table_, tracer) {
  ids_.import(state.old_ids, limits_);
}

void Receipts::fetch(const wire::Write& write, bool next) {
  ids_.fetch(write, next);
  sequences_.fetch(sender_of(write.producer));
}

wire::Receipt* Receipts::kept(const wire::ProducerStamp& stamp) {
  Sequences::Entry* known = sequences_.find(sender_of(stamp));
  if (known == nullptr) return nullptr;
  const auto found = known->second.records.find(key_of(stamp.sequence));
  return found == known->second.records.end() ? nullptr : &found->second.receipt;
}

wire::ResponseBody Receipts::settle(const wire::Write& write, PartitionTime now,
                                    bool rejects_for_good, const Ids::Apply& apply) {
  const wire::ProducerStamp& stamp = write.producer;
  const Digest request(hash(write.command.view()));
  Sequences::Entry* known = sequences_.recall(sender_of(stamp), horizon_);
  const ProducerSequence next(known != nullptr ? known->second.next.value : 0);
  if (stamp.sequence < next) {
    const Sender::Records& records = known->second.records;
    if (const auto earlier = records.find(key_of(stamp.sequence)); earlier != records.end()) {
      wire::Written again = replay(earlier->second, request, write.id, write.route.epoch, tracer_);
      again.time = now;
      return again;
    }
  }
  const bool given_up = stamp.sequence < next;
  if (given_up || write.first_try < horizon_) {
    tracer_.probe(Probe::retry_expired);
    return wire::Expired{now};
  }
  // A request sent behind a withdrawn one is withdrawn too, or it would overtake the withdrawn one.
  if (stamp.floor < next) {
    WEIR_ASSERT(!known->second.records.empty());
    const wire::Receipt& last = known->second.records.rbegin()->second.receipt;
    if (last.withdrawn()) return wire::Written{last, /*replayed=*/false, now};
  }
  if (stamp.sequence != std::max(next, stamp.floor)) {
    tracer_.probe(Probe::sequence_gap_refused);
    return wire::Gap{};
  }
  if (std::optional<Error> full = lack_of_room(known == nullptr)) return std::move(*full);

  // A look back leaves no id behind, and so needs no room for one.
  const Ids::Terms terms = write.looks_back ? Ids::Terms{now, {}, /*rejects_for_good=*/false}
                                            : Ids::Terms{now, limits_, rejects_for_good};
  tracer_.probe(Probe::write_withdrawn, write.withdraw);
  Result<wire::Written> written = write.withdraw
                                      ? wire::Written{{Sequence(), write.route.epoch,
                                                       Error{ErrorCode::superseded, "withdrawn"}}}
                                      : ids_.settle(write, request, terms, apply);
  if (!written) return std::move(written.error());
  written->time = now;
  tracer_.probe(Probe::abandoned_sequence_skipped, known != nullptr && stamp.floor > next);
  remember(known, stamp, {written->receipt, request, now});
  return std::move(*written);
}

std::optional<Error> Receipts::lack_of_room(bool new_producer) const {
  // Entries of version 1 must be refused again as they were the first time.
  const bool crowded = !table_.started() && new_producer && limits_.capacity != 0 &&
                       producers_at_hand() >= limits_.capacity;
  if (table_.flushes() ||
      (!crowded && producers_.bytes + ids_.counted().bytes < kMaxReceiptBytes)) {
    return std::nullopt;
  }
  return Error{ErrorCode::overloaded, "the partition's receipts are at their limit"};
}

void Receipts::remember(Sequences::Entry* known, const wire::ProducerStamp& stamp, Record record) {
  Sequences::Entry& producer = known != nullptr ? *known : sequences_.add(sender_of(stamp), {});
  Sender::Records& records = producer.second.records;
  sequences_.forget(producer, records.begin(), records.lower_bound(key_of(stamp.floor)));
  sequences_.set_next(producer, Offset(stamp.sequence.value + 1));
  const Sender::Use used{record.time, Sequence()};
  sequences_.keep(producer, key_of(stamp.sequence), std::move(record), used);
}

void Receipts::expire(PartitionTime now, PartitionTime kept_since) {
  const PartitionTime window_began = now - wire::retry_window(limits_.window);
  horizon_ = std::max(horizon_, window_began);
  ids_.expire(limits_.window != Duration() ? window_began : std::min(window_began, kept_since),
              limits_);
  const table::Sizes& sizes = table_.sizes();
  while (!producers_.by_age.empty()) {
    const auto [used, id] = *producers_.by_age.begin();
    const PartitionTime time = used.first;
    const bool crowded = producers_at_hand() > sizes.senders ||
                         (producers_at_hand() > 1 && producers_.bytes > sizes.receipt_bytes);
    if (time >= horizon_ && !(table_.flushes() && (crowded || time < now - kAtHandFor))) break;
    // An expired producer may be the one of this entry, and its row was not fetched. No flush
    // keeps the row that stands in for that.
    if (time >= horizon_ || table_.has_files()) sequences_.store(id);
    sequences_.remove(id);
  }
  WEIR_ASSERT(!producers_.by_age.empty() || producers_.bytes == 0);
}

void Receipts::on_current_version() {
  while (!producers_.by_age.empty()) sequences_.remove(producers_.by_age.begin()->second);
}

void Receipts::revise(const wire::ReceiptLimits& limits) {
  if (limits.revision > limits_.revision) limits_ = limits;
}

std::optional<Duration> Receipts::longest_idle() const {
  const Duration window = wire::retry_window(limits_.window);
  if (producers_at_hand() > 0) return table_.flushes() ? std::min(window, kAtHandFor) : window;
  return ids_.counted().count > 0 ? std::optional(window) : std::nullopt;
}

bool Receipts::obsolete(std::string_view key, std::string_view value) const {
  if (key.starts_with(static_cast<char>(Section::ids)))
    return stamp_of(value) < ids_.state().horizon;
  return key.starts_with(static_cast<char>(Section::producers)) && stamp_of(value) < horizon_;
}

}  // namespace weir::partition
