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
class Queue final : public stream::Store, partition::Outbox {
 public:
  /// A message that has outlived its segment, and is a row of the table.
  struct Straggler {
    /// When its segment was opened.
    PartitionTime since;
    std::uint32_t bytes = 0;
    void serialize(auto& archive) { archive(since, bytes); }
  };

  struct Saved {
    Store::State store;
    Ledger::State ledger{};
    std::map<Offset, Straggler> kept{};
    /// In an ordered queue, the keys of the messages from here on are in the table.
    Offset keys_from{};
    void serialize(auto& archive) { archive(store, ledger, kept, keys_from); }
  };

  Queue(Saved saved, storage::FileSet& files, table::Table& table, trace::Tracer tracer);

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
    return encode(fields_of<Saved>(saved(), ledger_.state(), kept_, keys_from_));
  }
  [[nodiscard]] Digest digest() const override {
    return Digest(mix(stored_digest().value, ledger_.digest().value + kept_bytes_));
  }
  [[nodiscard]] PartitionTime kept_since() const override {
    return std::min(Store::kept_since(),
                    kept_.empty() ? PartitionTime::max() : kept_.begin()->second.since);
  }
  [[nodiscard]] std::uint64_t room() const override;
  [[nodiscard]] std::optional<QueueCounts> counts() const override { return ledger_.counts(); }
  [[nodiscard]] Outbox* outbox() override { return this; }
  [[nodiscard]] bool has_chore() const override;
  void fetch_chore() override;
  void do_chore() override;
  /// Looks at one segment file for stragglers.
  void tend(MonotonicTime now, const std::function<void(Bytes)>& propose) override;

 private:
  Offset store(const Bytes& run, WallTime stamp);
  void enforce() override;
  /// As `wire::Pick`. `done` may be called at once, or after the queue has been destroyed.
  void pick(std::vector<Offset> offsets, Completion<std::vector<wire::Batch>> done) const;
  Result<std::string> publish(const Bytes& run, WallTime stamp);
  std::string work(const Bytes& command);
  void reclaim();
  /// Whether the segment is the open one, and too small to be worth dropping.
  [[nodiscard]] bool young(const stream::MessageLog::Segment& segment) const;

  // In keys.cpp.
  void note_keys(Offset first, const Bytes& run);

  // In dead_letters.cpp.
  [[nodiscard]] partition::RecordNumber shipped() const override {
    return ledger_.state().letters_gone;
  }
  [[nodiscard]] partition::RecordNumber latest() const override {
    return shipped() + ledger_.state().parked.size();
  }
  [[nodiscard]] std::optional<std::string> awaited_topic() const override;
  void read(partition::RecordNumber after, std::size_t max_bytes,
            Completion<std::vector<partition::OutboxRecord>> done) const override;
  void remove_up_to(partition::RecordNumber last) override;
  /// Adds the letters that follow `after` to those that have been read.
  void read_letters(std::vector<partition::OutboxRecord> letters, partition::RecordNumber after,
                    std::size_t bytes_left,
                    Completion<std::vector<partition::OutboxRecord>> done) const;

  // In stragglers.cpp.
  void keep(const stream::Kept& kept) override;
  /// Both ends are included.
  void forget_kept(Offset first, Offset last);
  /// Looks at the segment at the cursor, and moves the cursor on, or back to the start. Gives the
  /// segment's first offset if only stragglers are left in it.
  [[nodiscard]] std::optional<Offset> next_sparse_segment();
  /// Reads the stragglers that follow those in `kept`, and proposes all if they are few enough.
  void gather(stream::Kept kept, const std::function<void(Bytes)>& propose) const;
  /// All of the segment's messages, or none if the segment must stay.
  [[nodiscard]] std::vector<Offset> stragglers_of(const stream::MessageLog::Segment& segment) const;
  /// As `pick`, for messages that are stragglers.
  void pick_kept(const std::vector<Offset>& offsets,
                 const Completion<std::vector<wire::Batch>>& done) const;

  table::Table& table_;
  const Caps& caps_;
  Ledger ledger_;
  std::map<Offset, Straggler> kept_;
  std::uint64_t kept_bytes_ = 0;
  Offset keys_from_;

  // The leader's search for stragglers, which is not replicated.
  Offset cursor_;
  /// When each segment was last read, if that was lately.
  std::map<Offset, MonotonicTime> gathered_;
  Lifetime lifetime_;
};

}  // namespace weir::queue
