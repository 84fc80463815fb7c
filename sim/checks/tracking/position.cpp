// A position moves back only by a reset, passes a message only when that is handled and its sends
// are stored, and moves only under a live claim.

#include <algorithm>
#include <functional>

#include "sim/checks/checks.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

void check_no_retreat(const std::string& consumer, const Sighting& listing,
                      const Generation& generation, Judge& judge) {
  const Claim& now = listing.claim;
  const auto kept = [&now](const Claim& then) {
    if (now.generation != then.generation) return now.generation > then.generation;
    return std::equal(then.positions.begin(), then.positions.end(),
                      now.positions.begin() + then.first, std::less_equal<>());
  };
  const auto lost = std::ranges::find_if(generation.marks, [&](const Sighting& mark) {
    return mark.seen < listing.asked && !kept(mark.claim);
  });
  const Sighting& shown = lost == generation.marks.end() ? listing : *lost;
  judge.expect(lost == generation.marks.end(), {},
               "At {} a position of {} was behind where it had been at {}, with no reset.",
               format_time(listing.seen.time), consumer, format_time(shown.seen.time));
}

void check_passed(const std::string& consumer, const Input& input, const Generation& generation,
                  Judge& judge) {
  const auto mark = std::ranges::find_if(generation.marks, [&input](const Sighting& each) {
    const Claim& claim = each.claim;
    return claim.holds(input.segment) && claim.positions[input.segment - claim.first] > input.index;
  });
  if (mark == generation.marks.end()) return;
  const ExpectedHandling& expected = generation.expected(input.index);
  judge.expect(expected.done != nullptr && expected.done->ended < mark->seen, {},
               "By {} the position of {} had passed {} at index {}, which was not handled.",
               format_time(mark->seen.time), consumer, input.token, input.index);
  if (expected.done == nullptr) return;
  for (const Sink sink : expected.done->owed) {
    judge.expect(expected.effects.contains(sink), {},
                 "The position has passed {}, whose {} effect was never stored.", *expected.done,
                 name(sink));
  }
}

bool supersedes(const Claim& later, const Claim& claim) {
  return later.generation > claim.generation ||
         (later.epoch > claim.epoch && later.first < claim.end && claim.first < later.end);
}

}  // namespace

void check_position(const Case& run, Judge& judge) {
  const TrackingRecord& record = run.evidence.tracking;
  for (const auto& [name, consumer] : record.consumers) {
    const auto& generations = run.generations.at(name);
    judge.expect(generations.size() <= 1 + consumer.resets.size(), {},
                 "{} had {} generations, and only {} resets.", name, generations.size(),
                 consumer.resets.size());
    for (const auto& [number, generation] : generations) {
      judge.expect(generation.start.has_value(), {},
                   "Generation {} of {} was further back than any reset led.", number, name);
      for (const Sighting& listing : consumer.listings) {
        check_no_retreat(name, listing, generation, judge);
      }
      if (!record.audited) continue;
      for (const Input& input : record.inputs_of(consumer.feed)) {
        if (input.index >= generation.start) check_passed(name, input, generation, judge);
      }
    }
  }
}

void check_claims(const Case& run, Judge& judge) {
  for (const auto& [name, consumer] : run.evidence.tracking.consumers) {
    for (const Storing& store : consumer.stores) {
      const auto own = consumer.claims.find(store.claim);
      if (own == consumer.claims.end()) continue;
      const auto rival = std::ranges::find_if(consumer.claims, [&](const auto& other) {
        return other.second.seen < store.asked && supersedes(other.second.claim, own->second.claim);
      });
      const bool live = rival == consumer.claims.end();
      judge.expect(live, {}, "{} stored position {} under claim {}, which claim {} had superseded.",
                   name, store.position, store.claim, live ? ClaimEpoch() : rival->first);
    }
  }
}

}  // namespace weir::sim
