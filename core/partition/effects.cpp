#include "core/partition/effects.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/partition/version_1.h"

namespace weir::partition {
namespace {

SenderId sender_of(const wire::Effect& effect) {
  return {Origin::effect, effect.owner != 0 ? effect.owner : effect.consumer};
}

Sender::Key key_of(const wire::Effect& effect) {
  return {effect.segment, effect.index, effect.send ^ (std::uint64_t{effect.content} << 32U)};
}

Sequence sequence_of(const Sender::Records::value_type& keyed) {
  return keyed.second.receipt.sequence;
}

std::optional<wire::Receipt> receipt_in(const Sender& sender, const wire::Effect& effect) {
  const auto found = sender.records.find(key_of(effect));
  return found == sender.records.end() ? std::nullopt : std::optional(found->second.receipt);
}

std::optional<wire::Receipt> find_above_floor(const Sender& sender, const wire::Effect& effect) {
  if (effect.generation > sender.generation) return std::nullopt;
  const auto floor = sender.floors.find(effect.segment);
  if (effect.generation < sender.generation ||
      (floor != sender.floors.end() && effect.index < floor->second)) {
    return wire::Receipt{
        {}, {}, Error{ErrorCode::expired, "the consumer has moved past its message"}};
  }
  return receipt_in(sender, effect);
}

std::optional<wire::Receipt> find_in_chain(const Sender* sender, const wire::Effect& effect) {
  const bool known = sender != nullptr && !sender->records.empty();
  if (known && effect.generation == sender->generation) {
    if (std::optional<wire::Receipt> found = receipt_in(*sender, effect)) return found;
    if (effect.index == sender->next) return std::nullopt;
  } else if (known ? effect.index == Offset() && effect.generation > sender->generation
                   : effect.index == Offset() || effect.resumes) {
    return std::nullopt;
  }
  wire::Receipt rejection{{}, {}, Error{ErrorCode::out_of_range, "the effect is out of turn"}};
  if (known) {
    const Sender::Key& oldest = std::ranges::min_element(sender->records, {}, sequence_of)->first;
    rejection.chain = {sender->generation, std::get<Offset>(oldest), sender->next,
                       sender->records.size() < wire::kLatestEffects};
  }
  return rejection;
}

}  // namespace

void Effects::fetch(const wire::Effect& effect) {
  sequences_.fetch(sender_of(effect));
  sequences_.fetch({Origin::effect, effect.consumer});
}

Sequences::Entry* Effects::recall(const wire::Effect& effect) {
  if (Sequences::Entry* at_hand = sequences_.find(sender_of(effect))) return at_hand;
  Sequences::Entry* entry = sequences_.recall(sender_of(effect));
  if (entry != nullptr && pool_of(effect).by_age.size() > sequences_.table().sizes().senders) {
    put_away_longest_silent(effect);
  }
  return entry;
}

std::optional<wire::Receipt> Effects::consult(const wire::Effect& effect) {
  if (Sequences::Entry* entry = recall(effect); entry != nullptr && !effect.keeps_latest()) {
    Sender& sender = entry->second;
    if (effect.generation > sender.generation) {
      sequences_.forget_all(*entry);
      sender.generation = effect.generation;
      sender.floors.clear();
    }
    if (effect.generation == sender.generation) {
      Offset& floor = sender.floors[effect.segment];
      floor = std::max(floor, effect.floor);
      sequences_.forget(*entry, sender.records.lower_bound({effect.segment, Offset(), 0}),
                        sender.records.lower_bound({effect.segment, floor, 0}));
    }
  }
  std::optional<wire::Receipt> found = find(effect, sequences_.table().reader());
  if (found && effect.keeps_latest()) {
    tracer_.probe(found->sequence == Sequence() ? Probe::kafka_batch_out_of_order
                                                : Probe::kafka_batch_repeated);
  } else if (found) {
    tracer_.probe(found->sequence == Sequence() ? Probe::effect_below_position_dropped
                                                : Probe::effect_replayed);
  }
  return found;
}

std::optional<wire::Receipt> Effects::find(const wire::Effect& effect,
                                           table::Reader& reader) const {
  std::optional<Sender> stored;
  const Sender* known = sequences_.look_up(sender_of(effect), reader, stored);
  if (effect.numbering == wire::Numbering::chained) return find_in_chain(known, effect);
  if (known != nullptr) {
    if (std::optional<wire::Receipt> found = find_above_floor(*known, effect)) return found;
  }
  const Sender* unowned =
      effect.owner != 0 ? sequences_.look_up({Origin::effect, effect.consumer}, reader, stored)
                        : nullptr;
  if (unowned == nullptr || unowned->owned) return std::nullopt;
  return find_above_floor(*unowned, effect);
}

wire::Receipt* Effects::kept(const wire::Effect& effect) {
  Sequences::Entry* entry = recall(effect);
  if (entry == nullptr || entry->second.generation != effect.generation) return nullptr;
  const auto found = entry->second.records.find(key_of(effect));
  return found == entry->second.records.end() ? nullptr : &found->second.receipt;
}

bool Effects::put_away_longest_silent(const wire::Effect& effect) {
  const auto& by_age = pool_of(effect).by_age;
  const auto oldest = std::ranges::find_if(
      by_age, [own = sender_of(effect)](const auto& each) { return each.second != own; });
  if (oldest == by_age.end()) return false;
  if (sequences_.table().flushes()) sequences_.store(oldest->second);
  sequences_.remove(oldest->second);
  return true;
}

std::uint64_t Effects::key_segment_bytes(const wire::Effect& effect) {
  // Version 1 refused every key segment alike.
  if (!sequences_.table().started()) return pool_of(effect).bytes;
  const Sequences::Entry* entry = sequences_.find(sender_of(effect));
  if (entry == nullptr) return 0;
  const Sender::Records& records = entry->second.records;
  std::uint64_t bytes = 0;
  for (auto each = records.lower_bound({effect.segment, Offset(), 0});
       each != records.end() && std::get<std::uint8_t>(each->first) == effect.segment; ++each) {
    bytes += each->second.bytes();
  }
  return bytes;
}

Result<void> Effects::make_room(const wire::Effect& effect) {
  const table::Table& table = sequences_.table();
  const Sequences::Pool& pool = pool_of(effect);
  const bool handler = effect.numbering == wire::Numbering::by_position;
  while (pool.bytes >= table.sizes().effect_bytes) {
    // Without files, a handler that is put away would be forgotten.
    if ((table.flushes() || !handler) && put_away_longest_silent(effect)) continue;
    // Any other sender has few receipts. A handler can wait and retry, but its next effect frees
    // only the receipts of its own key segment.
    if (!handler || key_segment_bytes(effect) < table.sizes().effect_bytes / 2) break;
    tracer_.probe(Probe::effect_refused_for_receipts);
    return fail(ErrorCode::overloaded,
                fmt::format("the partition keeps {} bytes of receipts for a handler whose "
                            "positions are not stored yet, its limit",
                            table.sizes().effect_bytes));
  }
  if (sequences_.find(sender_of(effect)) != nullptr) return {};
  const std::size_t most = table.flushes() ? table.sizes().senders : version_1::kMaxSenders;
  // Two for each new one, so that a surplus shrinks.
  for (int turn = 0; turn < 2 && pool.by_age.size() >= most; ++turn)
    put_away_longest_silent(effect);
  return {};
}

void Effects::keep_latest(Sequences::Entry& entry, const wire::Effect& effect) {
  Sender& sender = entry.second;
  if (std::exchange(sender.generation, effect.generation) != effect.generation) {
    sequences_.forget_all(entry);
  }
  const bool chained = effect.numbering == wire::Numbering::chained;
  if (chained) {
    sequences_.set_next(entry, effect.next ? *effect.next : version_1::next_after(key_of(effect)));
  }
  if (sender.records.size() < wire::kLatestEffects) return;
  // A chain's numbers may wrap round.
  const auto oldest =
      chained ? std::ranges::min_element(sender.records, {}, sequence_of) : sender.records.begin();
  Offset& floor = sender.floors[effect.segment];
  if (!chained) floor = std::max(floor, std::get<Offset>(oldest->first) + 1);
  sequences_.forget(entry, oldest, std::next(oldest));
}

void Effects::record(const wire::Effect& effect, const wire::Receipt& receipt) {
  Sequences::Entry* entry = sequences_.find(sender_of(effect));
  if (entry == nullptr) {
    entry = &sequences_.add(sender_of(effect), {.numbering = effect.numbering,
                                                .generation = effect.generation,
                                                .owned = effect.owner != 0});
  }
  if (effect.keeps_latest()) keep_latest(*entry, effect);
  entry->second.floors.try_emplace(effect.segment, effect.floor);
  sequences_.keep(*entry, key_of(effect), {receipt, {}, {}}, {PartitionTime(), receipt.sequence});
}

}  // namespace weir::partition
