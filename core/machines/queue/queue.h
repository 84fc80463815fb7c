#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "core/machines/queue/ledger.h"

namespace weir::queue {

/// A queue's partition. Its messages are in segments like a stream's, and a segment goes as soon
/// as none of its messages is left, or only a few stragglers are (stragglers.cpp).
class Queue final : public stream::Store {
 public:
  /// A message that has outlived its segment.
  struct Straggler {
    WallTime timestamp;
    /// When its segment was opened.
    PartitionTime since;
    Bytes message;
    void serialize(auto& archive) { archive(timestamp, since, message); }
  };

  struct Saved {
    Store::State store;
    Ledger::State ledger{};
    std::map<Offset, Straggler> kept{};
    void serialize(auto& archive) { archive(store, ledger, kept); }
  };

  Queue(Saved saved, storage::FileSet& files, trace::Tracer tracer)
      : Store(std::move(saved.store), files, tracer),
        ledger_(std::move(saved.ledger), rules(), log(), tracer),
        kept_(std::move(saved.kept)) {
    count_kept();
  }

  [[nodiscard]] Result<void> admit(const Bytes& command,
                                   std::size_t max_message_bytes) const override;
  Result<std::string> apply(const Bytes& command, WallTime stamp) override;
  /// If the queue has any room, it takes the whole run, even past its limit.
  Result<std::string> apply_whole(const Bytes& run, WallTime stamp) override;
  /// A queue rejects messages only while it is full.
  [[nodiscard]] bool rejects_for_good() const override { return false; }
  [[nodiscard]] std::optional<PartitionTime> next_due() const override {
    return ledger_.next_due();
  }
  [[nodiscard]] std::vector<LeaseOwnerId> lease_owners() const override {
    return ledger_.lease_owners();
  }
  /// A silent worker is not released, since its leases have their own timeouts.
  void release(LeaseOwnerId lease_owner) override { ledger_.release({lease_owner}); }
  void on_restored() override {
    Store::on_restored();
    ledger_.skip_letter_numbers(partition::kNumbersSkippedAtRestore);
  }
  [[nodiscard]] partition::Readiness readiness(const Bytes& query) const override;
  void query(const Bytes& query, Completion<Bytes> done) override;
  [[nodiscard]] Bytes save() const override {
    return encode(fields_of<Saved>(saved(), ledger_.state(), kept_));
  }
  [[nodiscard]] Digest digest() const override {
    return Digest(mix(stored_digest().value, ledger_.digest().value + kept_sum_));
  }
  [[nodiscard]] PartitionTime kept_since() const override {
    return std::min(Store::kept_since(),
                    kept_.empty() ? PartitionTime::max() : kept_.begin()->second.since);
  }
  [[nodiscard]] std::uint64_t room() const override;
  [[nodiscard]] std::optional<QueueCounts> counts() const override { return ledger_.counts(); }

  [[nodiscard]] const Ledger& ledger() const { return ledger_; }
  /// As `wire::Pick`. `done` may be called at once, or after the queue has been destroyed.
  void pick(std::vector<Offset> offsets, Completion<std::vector<wire::Batch>> done) const;
  /// Looks at the segment at the cursor, and moves the cursor on, or back to the start. Gives the
  /// segment's first offset if only stragglers are left in it.
  [[nodiscard]] std::optional<Offset> sparse_segment(Offset& cursor) const;
  /// Reads that segment's stragglers. `done` is called only if all were read and they fit.
  void gather(Offset segment, const std::function<void(stream::Kept)>& done) const;

 private:
  Offset store(const Bytes& run, WallTime stamp) override;
  void enforce() override;
  void bury(stream::LetterNumber last) override;
  Result<std::string> publish(const Bytes& run, WallTime stamp);
  std::string work(const Bytes& command);
  void reclaim();
  /// Whether the segment is the open one, and too small to be worth dropping.
  [[nodiscard]] bool young(const stream::MessageLog::Segment& segment) const;

  // In stragglers.cpp.
  void keep(const stream::Kept& kept) override;
  void count_kept();
  /// Both ends are included.
  void forget_kept(Offset first, Offset last);
  /// Reads those that follow the ones in `kept`.
  void gather(stream::Kept kept, const std::function<void(stream::Kept)>& done) const;
  /// All of the segment's messages, or none if the segment must stay.
  [[nodiscard]] std::vector<Offset> stragglers_of(const stream::MessageLog::Segment& segment) const;
  [[nodiscard]] std::uint64_t room_to_keep(const stream::MessageLog::Segment& segment) const;
  /// The messages at the first few of these offsets, as far as they are stragglers.
  [[nodiscard]] std::vector<wire::Batch> pick_kept(const std::vector<Offset>& offsets) const;

  Ledger ledger_;
  std::map<Offset, Straggler> kept_;
  std::uint64_t kept_bytes_ = 0;
  /// The sum of their hashes.
  std::uint64_t kept_sum_ = 0;
  Lifetime lifetime_;
};

}  // namespace weir::queue
