#pragma once

#include <cstdint>
#include <vector>

#include "core/machines/queue/ledger.h"

namespace weir::queue {

/// A queue's partition. Its messages are in segments like a stream's, and a segment goes as soon
/// as none of its messages is left.
class Queue final : public stream::Store {
 public:
  struct Saved {
    Store::State store;
    Ledger::State ledger{};
    void serialize(auto& archive) { archive(store, ledger); }
  };

  Queue(Saved saved, storage::FileSet& files, trace::Tracer tracer)
      : Store(std::move(saved.store), files, tracer),
        ledger_(std::move(saved.ledger), rules(), log(), tracer) {}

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
    return encode(fields_of<Saved>(saved(), ledger_.state()));
  }
  [[nodiscard]] Digest digest() const override {
    return Digest(mix(stored_digest().value, ledger_.digest().value));
  }
  [[nodiscard]] std::uint64_t room() const override;
  [[nodiscard]] std::optional<QueueCounts> counts() const override { return ledger_.counts(); }

  [[nodiscard]] const Ledger& ledger() const { return ledger_; }
  /// As `wire::Pick`. `done` may be called at once, or after the queue has been destroyed.
  void pick(std::vector<Offset> offsets, Completion<std::vector<wire::Batch>> done) const;

 private:
  Offset store(const Bytes& run, WallTime stamp) override;
  void enforce() override;
  void bury(stream::LetterNumber last) override;
  Result<std::string> publish(const Bytes& run, WallTime stamp);
  std::string work(const Bytes& command);
  void reclaim();

  Ledger ledger_;
};

}  // namespace weir::queue
