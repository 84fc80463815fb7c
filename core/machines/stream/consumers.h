#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/base/trace.h"
#include "core/storage/table/table.h"
#include "core/wire/stream.h"

namespace weir::stream {

/// A partition's consumers: their positions, their trackers, and who has claimed which key
/// segments.
///
/// Each tracker's share follows from its place among the members. It gets that share only once no
/// other has a claim within it, and the others give theirs up between batches.
///
/// A consumer with trackers is always at hand. Those without go to the partition's table while more
/// than `table::Sizes::senders` are at hand, and a step that names one recalls it.
class Consumers {
 public:
  using Range = std::pair<std::uint32_t, std::uint32_t>;

  struct Tracker {
    LeaseOwnerId lease_owner;
    ClaimEpoch epoch{};
    Range claimed{};
    void serialize(auto& archive) { archive(lease_owner, epoch, claimed); }
  };

  struct Consumer {
    std::uint64_t generation = 0;
    std::vector<Offset> positions;
    std::string application{};
    bool single = false;
    /// In the order that they joined.
    std::vector<Tracker> trackers{};
    void serialize(auto& archive) { archive(generation, positions, application, single, trackers); }
  };

  struct State {
    /// Those at hand.
    std::map<std::string, Consumer> consumers;
    /// The last number that was given to a claim or a generation.
    std::uint64_t issued = 0;
    /// The generation of each consumer that has been in the table since before the last restore.
    std::uint64_t restored_generation = 0;
    void serialize(auto& archive) { archive(consumers, issued, restored_generation); }
  };

  Consumers(State state, table::Table& table, trace::Tracer tracer);

  /// Looks up what a step that names this consumer will need.
  void fetch(const std::string& name);
  Result<Claim> join(const wire::Join& request, wire::Bounds bounds);
  Result<void> store(const wire::StorePosition& request, wire::Bounds bounds);
  Result<void> reset(const wire::ResetConsumer& request, wire::Bounds bounds);
  Result<void> remove(const std::string& name);
  void release(LeaseOwnerId lease_owner);
  /// Moves the surplus of consumers to the table. No step may follow in the same entry, since
  /// `fetch` passes over those at hand.
  void put_away_idle();
  /// Gives each consumer a new generation, after skipping some numbers. Positions stay.
  void renew_generations(std::uint64_t skipped);

  /// Whether joining again would change what the tracker has, or thinks that it has.
  [[nodiscard]] bool should_rejoin(const wire::Scan::Membership& membership) const;
  /// `done` may be called at once, or after this object has been destroyed.
  void list(const wire::GetConsumers& request, wire::Bounds bounds, Completion<Bytes> done) const;
  [[nodiscard]] std::vector<LeaseOwnerId> lease_owners() const;
  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] Digest digest() const {
    return Digest(sum_ + state_.issued + state_.restored_generation);
  }

 private:
  using Entry = std::map<std::string, Consumer>::iterator;

  /// Changes a consumer, and keeps the digest and `idle_` in step.
  void amend(Entry entry, const auto& change);
  Entry add(const std::string& name, Consumer consumer);
  void drop(Entry entry);
  /// Brings the consumer from the table, unless it is at hand. The end if there is no such
  /// consumer.
  Entry recall(const std::string& name);
  Result<Entry> find(const std::string& name);
  /// The key segments that are held under this claim.
  Result<Range> claimed(Entry entry, ClaimEpoch claim) const;

  State state_;
  table::Table& table_;
  trace::Tracer tracer_;
  /// The consumers at hand that have no trackers.
  std::set<std::string> idle_;
  std::map<LeaseOwnerId, Entry> memberships_;
  std::uint64_t sum_ = 0;
};

}  // namespace weir::stream
