#include "sim/checks/tracking/duties.h"

#include <algorithm>
#include <utility>

namespace weir::sim {
namespace {

void add_marks(const ConsumerRecord& consumer, std::map<std::uint64_t, Generation>& generations) {
  const auto add = [&](Sighting mark) {
    if (mark.claim.positions.empty()) return;
    generations[mark.claim.generation].marks.push_back(std::move(mark));
  };
  for (const Sighting& listing : consumer.listings) add(listing);
  for (const auto& [epoch, sighting] : consumer.claims) add(sighting);
  for (const Storing& store : consumer.stores) {
    // Nobody learns the range of a claim that has only empty batches, unless it is listed.
    const auto known = consumer.claims.find(store.claim);
    if (known == consumer.claims.end()) continue;
    Claim claim = known->second.claim;
    claim.positions.assign(claim.end - claim.first, store.position);
    // A store leaves a segment that is further on where it is, so this is only a lower bound.
    add({std::move(claim), store.asked, store.seen});
  }
}

/// Which reset began it is not known, so this takes the furthest that fits.
std::optional<Offset> start_of(const Generation& generation, const std::vector<Offset>& resets) {
  std::optional<Offset> start;
  for (const Offset target : resets) {
    const auto respects = [target](const Sighting& mark) {
      return std::ranges::min(mark.claim.positions) >= target;
    };
    if (std::ranges::all_of(generation.marks, respects) && start < target) start = target;
  }
  return start;
}

}  // namespace

const Duty& Generation::duty(Offset index) const {
  static const Duty none;
  const auto found = duties.find(index);
  return found == duties.end() ? none : found->second;
}

Generations generations_of(const TrackingRecord& record) {
  Generations all;
  const auto duty_of = [&all](const Handling& handling) -> Duty& {
    return all[handling.consumer][handling.generation].duties[handling.index];
  };
  for (const Handling& handling : record.handlings) {
    Duty& duty = duty_of(handling);
    duty.handlings.push_back(&handling);
    if (handling.ended < (duty.done == nullptr ? kNever : duty.done->ended)) duty.done = &handling;
  }
  for (const Effect& effect : record.effects) {
    if (const Handling* author = record.find(effect.author)) {
      duty_of(*author).effects[effect.sink].push_back(author);
    }
  }
  for (const auto& [name, consumer] : record.consumers) {
    auto& generations = all[name];
    add_marks(consumer, generations);
    for (auto& [number, generation] : generations) {
      std::ranges::sort(generation.marks, {}, [](const Sighting& mark) { return mark.seen; });
      const bool first = number == generations.begin()->first;
      generation.start = first ? Offset(0) : start_of(generation, consumer.resets);
    }
  }
  return all;
}

}  // namespace weir::sim
