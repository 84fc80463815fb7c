#include "sim/checks/tracking/expected_handlings.h"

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

const ExpectedHandling& Generation::expected(Offset index) const {
  static const ExpectedHandling none;
  const auto found = expected_handlings.find(index);
  return found == expected_handlings.end() ? none : found->second;
}

Generations generations_of(const TrackingRecord& record) {
  Generations all;
  const auto expected_handling_of = [&all](const Handling& handling) -> ExpectedHandling& {
    return all[handling.consumer][handling.generation].expected_handlings[handling.index];
  };
  for (const Handling& handling : record.handlings) {
    ExpectedHandling& expected = expected_handling_of(handling);
    expected.handlings.push_back(&handling);
    if (handling.ended < (expected.done == nullptr ? kNever : expected.done->ended))
      expected.done = &handling;
  }
  for (const Effect& effect : record.effects) {
    if (const Handling* author = record.find(effect.author)) {
      expected_handling_of(*author).effects[effect.sink].push_back(author);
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
