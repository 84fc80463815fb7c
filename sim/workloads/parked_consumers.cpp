#include "sim/workloads/parked_consumers.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace weir::sim {

void ParkedConsumers::visit(Session& session, Rng& rng, bool may_delete) {
  Parked& parked = consumers_.at(rng.below(consumers_.size()));
  if (!may_delete || !parked.generation || !rng.percent(25)) {
    move_on(session, parked);
    return check_listing(session, {});
  }
  // A deletion that fails may still take effect, so the name is given up either way.
  const Parked given_up = std::exchange(parked, {});
  stage_.journal.note(session.task(), "deletes " + given_up.name);
  const bool deleted = session.client().delete_consumer(stream_, given_up.name).has_value();
  check_listing(session, deleted ? given_up : Parked());
}

void ParkedConsumers::move_on(Session& session, Parked& parked) {
  if (parked.name.empty()) parked.name = fmt::format("parked-{}", ++stage_.tokens);
  Result<weir::Tracker> tracker = session.client().tracker(
      {.stream = stream_, .consumer = parked.name, .min_index = Offset(), .max_fetch_size = 2});
  if (!tracker) return;
  // A tracker from before a crash may still have some of the key segments, or all.
  const Result<TrackedBatch> batch = tracker->fetch().get();
  if (!batch || batch->claim.positions.empty()) return;
  const Claim& claim = batch->claim;
  if (!parked.generation) {
    const Offset start = claim.positions.front();
    parked = {parked.name, claim.generation, std::vector(kSegments, start), start};
  }
  check(parked, claim);
  parked.most = std::max(parked.most, batch->next);
  if (!tracker->store(claim.epoch, batch->next).get()) return;
  for (std::uint32_t segment = claim.first; segment < claim.end; ++segment)
    parked.least[segment] = std::max(parked.least[segment], batch->next);
  stage_.journal.note(session.task(), fmt::format("leaves {} at {}", parked.name, batch->next));
  // If this fails, the leader releases the tracker later.
  static_cast<void>(tracker->close());
}

void ParkedConsumers::check_listing(Session& session, const Parked& deleted) const {
  const Result<std::vector<ConsumerInfo>> listed = session.client().consumers(stream_);
  if (!listed) return;
  for (const Parked& parked : consumers_) {
    if (!parked.generation) continue;
    const auto times = std::ranges::count(*listed, parked.name, &ConsumerInfo::name);
    if (times != 1) {
      throw Failure{"position",
                    fmt::format("The consumer {} is listed {} times.", parked.name, times)};
    }
    const auto info = std::ranges::find(*listed, parked.name, &ConsumerInfo::name);
    check(parked, {{}, info->generation, 0, kSegments, info->positions});
  }
  // A join that comes late may make it anew, in another generation.
  const auto info = std::ranges::find(*listed, deleted.name, &ConsumerInfo::name);
  if (info != listed->end() && info->generation == deleted.generation)
    throw Failure{"position", fmt::format("The consumer {} outlived its deletion.", deleted.name)};
}

void ParkedConsumers::check(const Parked& parked, const Claim& seen) {
  if (seen.generation != parked.generation) {
    throw Failure{"position",
                  fmt::format("The consumer {} was left in generation {}, and is in {}.",
                              parked.name, parked.generation.value(), seen.generation)};
  }
  for (std::uint32_t segment = seen.first; segment < seen.end; ++segment) {
    const Offset position = seen.positions.at(segment - seen.first);
    if (position >= parked.least[segment] && position <= parked.most) continue;
    throw Failure{"position",
                  fmt::format("Key segment {} of {} was left between {} and {}, and is at {}.",
                              segment, parked.name, parked.least[segment], parked.most, position)};
  }
}

}  // namespace weir::sim
