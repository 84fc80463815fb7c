#include "core/partition/effects.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/partition/sections.h"

namespace weir::partition {
namespace {

constexpr std::uint64_t kMaxEffectBytes = std::uint64_t{64} << 20U;
/// Past this many of a kind, version 1 forgot a sender.
constexpr std::size_t kMaxSendersOfVersion1 = 16'384;

std::uint64_t sender_of(const wire::Effect& effect) {
  return effect.owner != 0 ? effect.owner : effect.consumer;
}

Effects::Key key_of(const wire::Effect& effect) {
  return {effect.segment, effect.index, effect.send ^ (std::uint64_t{effect.content} << 32U)};
}

std::uint64_t messages_in(const Effects::Key& batch) {
  return static_cast<std::uint32_t>(std::get<std::uint64_t>(batch));
}

wire::Receipt rejection(ErrorCode code, std::string why) {
  return {{}, {}, Error{code, std::move(why)}};
}

Sequence sequence_of(const std::pair<const Effects::Key, wire::Receipt>& entry) {
  return entry.second.sequence;
}

}  // namespace

Effects::Effects(State state, table::Table& table, trace::Tracer tracer)
    : senders_(std::move(state)), table_(table), tracer_(tracer) {
  for (const auto& [id, consumer] : senders_) {
    ++kind_of(consumer.numbering).senders;
    for (const auto& entry : consumer.receipts) count(consumer, entry, /*in=*/true);
  }
}

Effects::Kind& Effects::kind_of(wire::Numbering numbering) {
  return kinds_.at(std::min(static_cast<std::size_t>(numbering), kinds_.size() - 1));
}

void Effects::count(const Consumer& consumer, const Receipts::value_type& entry, bool in) {
  constexpr std::size_t kFixedBytes = 128;
  const auto& [segment, index, send] = entry.first;
  const auto* result = std::get_if<std::string>(&entry.second.result);
  const std::uint64_t hashed = mix(mix(index.value, send), entry.second.sequence.value);
  const std::uint64_t bytes =
      kFixedBytes +
      (result != nullptr ? *result : std::get<Error>(entry.second.result).message).size();
  sum_ = in ? sum_ + hashed : sum_ - hashed;
  // Bytes are subtracted only for a receipt that was counted.
  WEIR_ASSERT(in || kind_of(consumer.numbering).bytes >= bytes);
  std::uint64_t& kept = kind_of(consumer.numbering).bytes;
  kept = in ? kept + bytes : kept - bytes;
}

void Effects::forget(Consumer& consumer, Receipts::iterator first, Receipts::iterator end) {
  for (auto each = first; each != end; ++each) count(consumer, *each, /*in=*/false);
  consumer.receipts.erase(first, end);
}

void Effects::forget_all(Consumer& consumer) {
  forget(consumer, consumer.receipts.begin(), consumer.receipts.end());
}

const Effects::Consumer* Effects::look_up(std::uint64_t sender, table::Reader& reader,
                                          std::optional<Consumer>& stored) const {
  if (const auto at_hand = senders_.find(sender); at_hand != senders_.end())
    return &at_hand->second;
  table::Lookup row = reader.find(key_in(Section::effects, sender));
  stored = row.value ? decode<Consumer>(Bytes(std::move(*row.value))) : std::nullopt;
  return stored ? &*stored : nullptr;
}

void Effects::fetch(const wire::Effect& effect) {
  for (const std::uint64_t sender : {sender_of(effect), effect.consumer}) {
    if (!senders_.contains(sender)) table_.reader().find(key_in(Section::effects, sender));
  }
}

void Effects::recall(const wire::Effect& effect) {
  std::optional<Consumer> stored;
  look_up(sender_of(effect), table_.reader(), stored);
  WEIR_ASSERT(!table_.waits());
  if (!stored) return;
  tracer_.probe(Probe::sender_recalled);
  // The row stays, and is replaced when the sender next goes there.
  const Consumer& consumer = senders_[sender_of(effect)] = std::move(*stored);
  for (const auto& entry : consumer.receipts) count(consumer, entry, /*in=*/true);
  if (++kind_of(consumer.numbering).senders > table_.sizes().senders)
    put_away_longest_silent(effect);
}

std::optional<wire::Receipt> Effects::consult(const wire::Effect& effect) {
  recall(effect);
  if (effect.from_producer()) {
    std::optional<wire::Receipt> found = find(effect, table_.reader());
    if (found) {
      tracer_.probe(found->sequence == Sequence() ? Probe::kafka_batch_out_of_order
                                                  : Probe::kafka_batch_repeated);
    }
    return found;
  }
  if (const auto known = senders_.find(sender_of(effect)); known != senders_.end()) {
    Consumer& consumer = known->second;
    Receipts& receipts = consumer.receipts;
    if (effect.generation > consumer.generation) {
      forget_all(consumer);
      consumer = {effect.generation, {}, {}, consumer.used, consumer.numbering, consumer.owned};
    }
    if (effect.generation == consumer.generation) {
      Offset& floor = consumer.floors[effect.segment];
      floor = std::max(floor, effect.floor);
      forget(consumer, receipts.lower_bound({effect.segment, Offset(), 0}),
             receipts.lower_bound({effect.segment, floor, 0}));
    }
  }
  std::optional<wire::Receipt> found = find(effect, table_.reader());
  if (found) {
    tracer_.probe(found->sequence == Sequence() ? Probe::effect_below_position_dropped
                                                : Probe::effect_replayed);
  }
  return found;
}

std::optional<wire::Receipt> Effects::find(const wire::Effect& effect,
                                           table::Reader& reader) const {
  std::optional<Consumer> stored;
  const Consumer* known = look_up(sender_of(effect), reader, stored);
  if (effect.numbering == wire::Numbering::consecutive) return find_consecutive(known, effect);
  if (known != nullptr) {
    if (std::optional<wire::Receipt> found = find_in(*known, effect)) return found;
  }
  const Consumer* unowned = effect.owner != 0 ? look_up(effect.consumer, reader, stored) : nullptr;
  if (unowned == nullptr || unowned->owned) return std::nullopt;
  return find_in(*unowned, effect);
}

std::optional<wire::Receipt> Effects::find_in(const Consumer& consumer,
                                              const wire::Effect& effect) {
  if (effect.generation > consumer.generation) return std::nullopt;
  const auto floor = consumer.floors.find(effect.segment);
  if (effect.generation < consumer.generation ||
      (floor != consumer.floors.end() && effect.index < floor->second)) {
    return rejection(ErrorCode::expired, "the consumer has moved past its message");
  }
  const auto found = consumer.receipts.find(key_of(effect));
  return found == consumer.receipts.end() ? std::nullopt : std::optional(found->second);
}

std::optional<wire::Receipt> Effects::find_consecutive(const Consumer* known,
                                                       const wire::Effect& effect) {
  WEIR_ASSERT(effect.numbering == wire::Numbering::consecutive);
  std::uint64_t next = 0;
  if (known == nullptr || known->receipts.empty()) {
    if (effect.index != Offset())
      return rejection(ErrorCode::not_found, "the partition does not know the producer");
  } else if (const Consumer& producer = *known; effect.generation < producer.generation) {
    return rejection(ErrorCode::conflict, "the producer has a later epoch");
  } else if (effect.generation == producer.generation) {
    if (const auto found = producer.receipts.find(key_of(effect));
        found != producer.receipts.end()) {
      return found->second;
    }
    const Key& latest = std::ranges::max_element(producer.receipts, {}, sequence_of)->first;
    next = (std::get<Offset>(latest).value + messages_in(latest)) % wire::kSequenceModulus;
    std::uint64_t kept = 0;
    for (const auto& [key, receipt] : producer.receipts) kept += messages_in(key);
    const std::uint64_t behind = (next - effect.index.value) % wire::kSequenceModulus;
    if (behind >= kept + effect.send && behind < wire::kSequenceModulus / 2) {
      return rejection(ErrorCode::expired, "the batch was stored long ago");
    }
  }
  if (effect.index.value == next) return std::nullopt;
  return rejection(ErrorCode::out_of_range,
                   fmt::format("the producer's next sequence is {}, not {}", next, effect.index));
}

bool Effects::put_away_longest_silent(const wire::Effect& effect) {
  WEIR_ASSERT(!senders_.empty());
  Kind& kind = kind_of(effect.numbering);
  const auto spared = [&](const State::value_type& each) {
    return &kind_of(each.second.numbering) != &kind || each.first == sender_of(effect);
  };
  const auto oldest = std::ranges::min_element(senders_, {}, [&spared](const auto& each) {
    return std::pair(spared(each), each.second.used);
  });
  if (spared(*oldest)) return false;
  WEIR_ASSERT(kind.senders > 0);
  --kind.senders;
  if (table_.flushes())
    table_.put(key_in(Section::effects, oldest->first), encode_string(oldest->second));
  forget_all(oldest->second);
  senders_.erase(oldest);
  return true;
}

Result<void> Effects::make_room(const wire::Effect& effect) {
  const Kind& kind = kind_of(effect.numbering);
  while (kind.bytes >= kMaxEffectBytes) {
    // A handler's receipts are freed when its position is stored, so the handler can wait and
    // retry.
    if (effect.numbering == wire::Numbering::by_position || !put_away_longest_silent(effect)) {
      return fail(ErrorCode::overloaded,
                  fmt::format("the partition keeps {} bytes of receipts for handlers whose "
                              "positions are not stored yet, its limit",
                              kMaxEffectBytes));
    }
  }
  if (senders_.contains(sender_of(effect))) return {};
  const std::size_t most = table_.flushes() ? table_.sizes().senders : kMaxSendersOfVersion1;
  // Two for each new one, so that a surplus shrinks.
  for (int turn = 0; turn < 2 && kind.senders >= most; ++turn) put_away_longest_silent(effect);
  return {};
}

void Effects::keep_latest(Consumer& producer, const wire::Effect& effect) {
  WEIR_ASSERT(effect.from_producer());
  Receipts& receipts = producer.receipts;
  if (std::exchange(producer.generation, effect.generation) != effect.generation) {
    forget_all(producer);
  }
  if (receipts.size() < wire::kLatestEffects) return;
  // Consecutive sequences wrap round.
  const bool rising = effect.numbering == wire::Numbering::rising;
  const auto oldest =
      rising ? receipts.begin() : std::ranges::min_element(receipts, {}, sequence_of);
  Offset& floor = producer.floors[effect.segment];
  if (rising) floor = std::max(floor, std::get<Offset>(oldest->first) + 1);
  forget(producer, oldest, std::next(oldest));
}

void Effects::record(const wire::Effect& effect, const wire::Receipt& receipt) {
  const auto [place, added] =
      senders_.try_emplace(sender_of(effect), Consumer{.generation = effect.generation,
                                                       .numbering = effect.numbering,
                                                       .owned = effect.owner != 0});
  Consumer& consumer = place->second;
  if (added) ++kind_of(consumer.numbering).senders;
  if (effect.from_producer()) keep_latest(consumer, effect);
  consumer.floors.try_emplace(effect.segment, effect.floor);
  consumer.used = receipt.sequence;
  count(consumer, *consumer.receipts.emplace(key_of(effect), receipt).first, /*in=*/true);
}

}  // namespace weir::partition
