#include "core/machines/stream/consumers.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/assert.h"
#include "core/partition/named_rows.h"

// Why each key segment of a consumer has at most one tracker at a time. (A key segment is one of
// 128 ranges of key hashes, and not a file.)
//
// A tracker's share follows from its place in the list of trackers, so all shares change when one
// joins or leaves. Claims do not change with them. A tracker gives up its claim only by joining
// again, which it does between batches, and gets its new share only when no claim overlaps that
// share. So claims never overlap.
//
// Each claim has an epoch that is never used again, and storing a position must name a current
// epoch. A tracker that was released, or whose consumer was reset, therefore moves no position,
// however late its write arrives. Positions go back only by a reset, which ends all claims and
// begins a new generation.

namespace weir::stream {
namespace {

constexpr std::size_t kMaxConsumersOfVersion1 = 4096;
/// A page of consumers ends once it has this many claims.
constexpr std::size_t kClaimsInAPage = 65'536;

using Range = Consumers::Range;

/// A consumer without trackers, as the table holds it.
struct ConsumerRow {
  std::uint64_t generation = 0;
  /// Each position that differs from the one before, by its key segment. Usually there is one.
  std::map<std::uint32_t, Offset> positions{};
  std::string application{};
  void serialize(auto& archive) { archive(generation, positions, application); }
};

std::string consumer_key(const std::string& name) {
  return partition::key_in(partition::Section::machine, name);
}

/// Leaves out `single`, which the next tracker sets.
std::string encode_row(const Consumers::Consumer& consumer) {
  WEIR_ASSERT(consumer.trackers.empty());
  ConsumerRow row{consumer.generation, {}, consumer.application};
  for (std::uint32_t segment = 0; segment < consumer.positions.size(); ++segment) {
    if (segment == 0 || consumer.positions[segment] != consumer.positions[segment - 1])
      row.positions[segment] = consumer.positions[segment];
  }
  return encode_string(row);
}

std::optional<Consumers::Consumer> decode_row(std::string value,
                                              std::uint64_t restored_generation) {
  std::optional<ConsumerRow> row = decode<ConsumerRow>(Bytes(std::move(value)));
  if (!row) return std::nullopt;
  std::vector<Offset> positions;
  for (const auto& [segment, position] : row->positions) {
    positions.resize(std::min(segment, kSegments));
    positions.resize(kSegments, position);
  }
  positions.resize(kSegments);
  return Consumers::Consumer{std::max(row->generation, restored_generation), std::move(positions),
                             std::move(row->application)};
}

ConsumerInfo info_of(const std::string& name, const Consumers::Consumer& consumer,
                     wire::Bounds bounds) {
  const Offset lowest =
      std::clamp(std::ranges::min(consumer.positions), bounds.earliest, bounds.next);
  ConsumerInfo info{
      name, 0, consumer.application, consumer.generation, consumer.positions, bounds.next - lowest,
      {}};
  for (const Consumers::Tracker& tracker : consumer.trackers) {
    info.claims.push_back(
        {tracker.epoch, consumer.generation, tracker.claimed.first, tracker.claimed.second});
  }
  return info;
}

std::uint64_t hash_of(const std::pair<const std::string, Consumers::Consumer>& entry) {
  return hash(encode_string(entry.second), hash(entry.first));
}

/// The key segments that the tracker at `place` should have. An empty share is always `Range()`, so
/// shares can be compared.
Range share_of(const Consumers::Consumer& consumer, std::size_t place) {
  const std::size_t sharers =
      consumer.single ? 1 : std::min<std::size_t>(consumer.trackers.size(), kSegments);
  if (place >= sharers) return {};
  return {static_cast<std::uint32_t>(place * kSegments / sharers),
          static_cast<std::uint32_t>((place + 1) * kSegments / sharers)};
}

bool is_free(const Consumers::Consumer& consumer, Range range) {
  return std::ranges::none_of(consumer.trackers, [range](const Consumers::Tracker& other) {
    return other.claimed.first < range.second && range.first < other.claimed.second;
  });
}

std::size_t place_of(const Consumers::Consumer& consumer, LeaseOwnerId lease_owner) {
  return static_cast<std::size_t>(
      std::ranges::find(consumer.trackers, lease_owner, &Consumers::Tracker::lease_owner) -
      consumer.trackers.begin());
}

Result<void> check_within(Offset position, wire::Bounds bounds) {
  if (position <= bounds.next) return {};
  return fail(ErrorCode::out_of_range,
              fmt::format("the position {} is past the end of the partition; the next offset is {}",
                          position, bounds.next));
}

}  // namespace

Consumers::Consumers(State state, table::Table& table, trace::Tracer tracer)
    : state_(std::move(state)), table_(table), tracer_(tracer) {
  for (auto entry = state_.consumers.begin(); entry != state_.consumers.end(); ++entry) {
    sum_ += hash_of(*entry);
    if (entry->second.trackers.empty()) idle_.insert(entry->first);
    for (const Tracker& tracker : entry->second.trackers) memberships_[tracker.lease_owner] = entry;
  }
}

void Consumers::amend(Entry entry, const auto& change) {
  sum_ -= hash_of(*entry);
  change(entry->second);
  sum_ += hash_of(*entry);
  if (entry->second.trackers.empty()) {
    idle_.insert(entry->first);
  } else {
    idle_.erase(entry->first);
  }
}

Consumers::Entry Consumers::add(const std::string& name, Consumer consumer) {
  const auto [entry, added] = state_.consumers.emplace(name, std::move(consumer));
  WEIR_ASSERT(added && entry->second.trackers.empty());
  sum_ += hash_of(*entry);
  idle_.insert(name);
  return entry;
}

void Consumers::drop(Entry entry) {
  WEIR_ASSERT(entry->second.trackers.empty());
  sum_ -= hash_of(*entry);
  idle_.erase(entry->first);
  state_.consumers.erase(entry);
}

void Consumers::fetch(const std::string& name) {
  if (!state_.consumers.contains(name)) table_.reader().find(consumer_key(name));
}

Consumers::Entry Consumers::recall(const std::string& name) {
  const auto at_hand = state_.consumers.find(name);
  if (at_hand != state_.consumers.end()) return at_hand;
  // It was fetched, unless an earlier step has deleted it. The memtable then has its tombstone.
  table::Lookup row = table_.reader().find(consumer_key(name));
  WEIR_ASSERT(row.known);
  std::optional<Consumer> stored =
      row.value ? decode_row(std::move(*row.value), state_.restored_generation) : std::nullopt;
  if (!stored) return state_.consumers.end();
  tracer_.probe(Probe::consumer_recalled);
  // The row stays, and is replaced when the consumer next goes there.
  return add(name, std::move(*stored));
}

void Consumers::put_away_idle() {
  if (!table_.started()) return;
  // By name, an order that replicas share whichever snapshot they began with.
  while (state_.consumers.size() > table_.sizes().senders && !idle_.empty()) {
    const auto entry = state_.consumers.find(*idle_.begin());
    table_.put(consumer_key(entry->first), encode_row(entry->second));
    drop(entry);
  }
}

Result<Consumers::Entry> Consumers::find(const std::string& name) {
  const auto entry = recall(name);
  if (entry != state_.consumers.end()) return entry;
  return fail(ErrorCode::not_found, fmt::format("there is no consumer '{}'", name));
}

Result<Claim> Consumers::join(const wire::Join& request, wire::Bounds bounds) {
  auto entry = recall(request.consumer);
  const auto membership = memberships_.find(request.lease_owner);
  if (membership != memberships_.end() && membership->second != entry) {
    return fail(ErrorCode::invalid_argument, "the tracker is of another consumer");
  }
  if (entry == state_.consumers.end()) {
    if (!table_.started() && state_.consumers.size() >= kMaxConsumersOfVersion1) {
      return fail(ErrorCode::too_large, fmt::format("the partition has {} consumers, its limit",
                                                    kMaxConsumersOfVersion1));
    }
    const Offset start = std::max(request.start.value_or(bounds.next), bounds.earliest);
    entry = add(request.consumer, Consumer{++state_.issued, std::vector(kSegments, start)});
  }
  const std::size_t place = place_of(entry->second, request.lease_owner);
  // A tracker that has joined stays, even if a new leader has lowered the cap.
  if (place == entry->second.trackers.size() && place >= table_.sizes().trackers) {
    tracer_.probe(Probe::tracker_refused);
    return fail(ErrorCode::overloaded, fmt::format("the consumer '{}' has {} trackers, its limit",
                                                   entry->first, table_.sizes().trackers));
  }
  memberships_[request.lease_owner] = entry;
  amend(entry, [&](Consumer& consumer) {
    if (place == consumer.trackers.size()) {
      consumer.trackers.push_back({request.lease_owner});
      consumer.single = request.single;
      if (!request.application.empty()) consumer.application = request.application;
    }
    Tracker& tracker = consumer.trackers[place];
    const Range share = share_of(consumer, place);
    if (tracker.claimed == share) return;
    tracker = {request.lease_owner};
    if (share == Range()) return;
    const bool free = is_free(consumer, share);
    tracer_.probe(Probe::claim_awaits_its_holder, !free);
    if (free) tracker = {request.lease_owner, ClaimEpoch(++state_.issued), share};
  });
  const Consumer& consumer = entry->second;
  const auto [first, end] = consumer.trackers[place].claimed;
  // A tracker has an epoch exactly while it claims some key segments.
  WEIR_ASSERT((consumer.trackers[place].epoch == ClaimEpoch()) == (first == end));
  WEIR_ASSERT(consumer.trackers[place].epoch.value <= state_.issued);
  WEIR_ASSERT(first <= end && end <= consumer.positions.size());
  return Claim{consumer.trackers[place].epoch,
               consumer.generation,
               first,
               end,
               {consumer.positions.begin() + first, consumer.positions.begin() + end}};
}

Result<Range> Consumers::claimed(Entry entry, ClaimEpoch claim) const {
  const std::vector<Tracker>& trackers = entry->second.trackers;
  const auto tracker = std::ranges::find(trackers, claim, &Tracker::epoch);
  if (claim != ClaimEpoch() && tracker != trackers.end()) return tracker->claimed;
  tracer_.probe(Probe::superseded_position_refused);
  return fail(ErrorCode::superseded,
              fmt::format("claim {} on the consumer '{}' has ended", claim, entry->first));
}

Result<void> Consumers::store(const wire::StorePosition& request, wire::Bounds bounds) {
  const Result<Entry> entry = find(request.consumer);
  if (!entry) return fail(ErrorCode::superseded, entry.error().message);
  const Result<Range> range = claimed(*entry, request.claim);
  if (!range) return fail(range.error());
  WEIR_ASSERT(range->first < range->second && range->second <= (*entry)->second.positions.size());
  // A consumer may start beyond the end of the partition, so storing a position that does not move
  // is no error.
  const bool moves = request.position > (*entry)->second.positions[range->first];
  if (Result<void> within = check_within(request.position, bounds); moves && !within) return within;
  amend(*entry, [&](Consumer& consumer) {
    for (std::uint32_t segment = range->first; segment < range->second; ++segment) {
      consumer.positions[segment] = std::max(consumer.positions[segment], request.position);
    }
  });
  return {};
}

Result<void> Consumers::reset(const wire::ResetConsumer& request, wire::Bounds bounds) {
  const Result<Entry> entry = find(request.consumer);
  if (!entry) return fail(entry.error());
  if (request.claim) {
    if (const Result<Range> range = claimed(*entry, *request.claim); !range)
      return fail(range.error());
  }
  const Offset position = std::max(request.position.value_or(bounds.next), bounds.earliest);
  return check_within(position, bounds).map([&] {
    amend(*entry, [&](Consumer& consumer) {
      consumer.generation = ++state_.issued;
      std::ranges::fill(consumer.positions, position);
      tracer_.probe(Probe::reset_ended_a_claim, !is_free(consumer, {0, kSegments}));
      for (Tracker& tracker : consumer.trackers) tracker = {tracker.lease_owner};
    });
  });
}

Result<void> Consumers::remove(const std::string& name) {
  const Result<Entry> entry = find(name);
  if (!entry) return fail(entry.error());
  if (const std::size_t trackers = (*entry)->second.trackers.size(); trackers > 0) {
    return fail(
        ErrorCode::conflict,
        fmt::format("the consumer '{}' has {} running trackers; stop them first", name, trackers));
  }
  if (table_.started()) table_.erase(consumer_key(name));
  drop(*entry);
  return {};
}

void Consumers::release(LeaseOwnerId lease_owner) {
  const auto membership = memberships_.extract(lease_owner);
  if (!membership) return;
  // A consumer cannot be deleted while it has trackers, and each membership is one of them.
  WEIR_ASSERT(!membership.mapped()->second.trackers.empty());
  amend(membership.mapped(), [lease_owner](Consumer& consumer) {
    std::erase_if(consumer.trackers,
                  [lease_owner](const Tracker& each) { return each.lease_owner == lease_owner; });
  });
}

void Consumers::renew_generations(std::uint64_t skipped) {
  state_.issued += skipped;
  // Nothing was given this number, and each generation before it is lower. A generation is compared
  // only with others of the same consumer, so those in the table can share it.
  if (table_.started()) state_.restored_generation = state_.issued;
  for (auto entry = state_.consumers.begin(); entry != state_.consumers.end(); ++entry) {
    amend(entry, [this](Consumer& consumer) { consumer.generation = ++state_.issued; });
  }
}

bool Consumers::should_rejoin(const wire::Scan::Membership& membership) const {
  const auto entry = state_.consumers.find(membership.consumer);
  // A consumer in the table has no trackers.
  if (entry == state_.consumers.end()) return true;
  const Consumer& consumer = entry->second;
  const std::size_t place = place_of(consumer, membership.lease_owner);
  if (place == consumer.trackers.size()) return true;
  const Tracker& tracker = consumer.trackers[place];
  const Range share = share_of(consumer, place);
  if (tracker.epoch != membership.claim) return true;
  return tracker.claimed != share && (tracker.epoch != ClaimEpoch() || is_free(consumer, share));
}

void Consumers::list(const wire::GetConsumers& request, wire::Bounds bounds,
                     Completion<Bytes> done) const {
  const std::size_t limit = std::clamp(request.limit, 1U, wire::kMaxConsumersInAPage);
  partition::AtHand<ConsumerInfo> at_hand;
  auto entry = state_.consumers.lower_bound(request.from);
  for (std::size_t claims = 0;
       entry != state_.consumers.end() && at_hand.items.size() < limit && claims < kClaimsInAPage;
       ++entry) {
    at_hand.items.emplace(entry->first, info_of(entry->first, entry->second, bounds));
    claims += entry->second.trackers.size();
  }
  if (entry != state_.consumers.end()) at_hand.next = entry->first;
  const auto info_in = [bounds, restored = state_.restored_generation](const std::string& name,
                                                                       std::string value) {
    const std::optional<Consumer> stored = decode_row(std::move(value), restored);
    return stored ? std::optional(info_of(name, *stored, bounds)) : std::nullopt;
  };
  partition::list_named(table_, request.from, limit, std::move(at_hand), info_in, std::move(done));
}

std::vector<LeaseOwnerId> Consumers::lease_owners() const {
  std::vector<LeaseOwnerId> all;
  all.reserve(memberships_.size());
  for (const auto& [lease_owner, entry] : memberships_) all.push_back(lease_owner);
  return all;
}

}  // namespace weir::stream
