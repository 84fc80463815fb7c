#include "core/partition/effects.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir::partition {
namespace {

constexpr std::uint64_t kMaxEffectBytes = std::uint64_t{64} << 20U;
constexpr std::size_t kMaxEffectConsumers = 16'384;

Effects::Key key_of(const wire::Effect& effect) {
  return {effect.segment, effect.index, effect.send};
}

}  // namespace

Effects::Effects(Table table, trace::Tracer tracer) : table_(std::move(table)), tracer_(tracer) {
  for (const auto& [id, consumer] : table_) {
    for (const auto& entry : consumer.receipts) count(entry, /*in=*/true);
  }
}

void Effects::count(const Receipts::value_type& entry, bool in) {
  constexpr std::size_t kFixedBytes = 128;
  const auto& [segment, index, send] = entry.first;
  const auto* result = std::get_if<std::string>(&entry.second.result);
  const std::uint64_t hashed = mix(mix(index.value, send), entry.second.sequence.value);
  const std::uint64_t bytes =
      kFixedBytes +
      (result != nullptr ? *result : std::get<Error>(entry.second.result).message).size();
  sum_ = in ? sum_ + hashed : sum_ - hashed;
  bytes_ = in ? bytes_ + bytes : bytes_ - bytes;
}

void Effects::forget(Receipts& receipts, Receipts::iterator first, Receipts::iterator end) {
  for (auto each = first; each != end; ++each) count(*each, /*in=*/false);
  receipts.erase(first, end);
}

std::optional<wire::Receipt> Effects::consult(const wire::Effect& effect) {
  if (const auto known = table_.find(effect.consumer); known != table_.end()) {
    Consumer& consumer = known->second;
    Receipts& receipts = consumer.receipts;
    if (effect.generation > consumer.generation) {
      forget(receipts, receipts.begin(), receipts.end());
      consumer = {effect.generation, {}, {}, consumer.used};
    }
    if (effect.generation == consumer.generation) {
      Offset& floor = consumer.floors[effect.segment];
      floor = std::max(floor, effect.floor);
      forget(receipts, receipts.lower_bound({effect.segment, Offset(), 0}),
             receipts.lower_bound({effect.segment, floor, 0}));
    }
  }
  std::optional<wire::Receipt> found = find(effect);
  if (found) {
    tracer_.probe(found->sequence == Sequence() ? Probe::effect_below_position_dropped
                                                : Probe::effect_replayed);
  }
  return found;
}

std::optional<wire::Receipt> Effects::find(const wire::Effect& effect) const {
  const auto known = table_.find(effect.consumer);
  if (known == table_.end() || effect.generation > known->second.generation) return std::nullopt;
  const Consumer& consumer = known->second;
  const auto floor = consumer.floors.find(effect.segment);
  if (effect.generation < consumer.generation ||
      (floor != consumer.floors.end() && effect.index < floor->second)) {
    return wire::Receipt{
        {}, {}, Error{ErrorCode::expired, "the consumer has moved past its message"}};
  }
  const auto found = consumer.receipts.find(key_of(effect));
  return found == consumer.receipts.end() ? std::nullopt : std::optional(found->second);
}

Result<void> Effects::make_room(const wire::Effect& effect) {
  if (bytes_ >= kMaxEffectBytes) {
    return fail(ErrorCode::overloaded,
                fmt::format("the partition keeps {} bytes of receipts for handlers whose positions "
                            "are not stored yet, its limit",
                            kMaxEffectBytes));
  }
  if (table_.size() >= kMaxEffectConsumers && !table_.contains(effect.consumer)) {
    // Nothing tells a partition that a consumer is deleted, so the longest silent counts as such.
    const auto oldest =
        std::ranges::min_element(table_, {}, [](const auto& each) { return each.second.used; });
    Receipts& receipts = oldest->second.receipts;
    forget(receipts, receipts.begin(), receipts.end());
    table_.erase(oldest);
  }
  return {};
}

void Effects::record(const wire::Effect& effect, const wire::Receipt& receipt) {
  Consumer& consumer =
      table_.try_emplace(effect.consumer, Consumer{effect.generation}).first->second;
  consumer.floors.try_emplace(effect.segment, effect.floor);
  consumer.used = receipt.sequence;
  count(*consumer.receipts.emplace(key_of(effect), receipt).first, /*in=*/true);
}

}  // namespace weir::partition
