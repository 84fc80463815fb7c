#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/trace.h"
#include "core/partition/machine.h"
#include "core/wire/schedule.h"

namespace weir::schedule {

/// A namespace's timers. All are in the table, so their number costs no memory.
class Schedule final : public partition::Machine {
 public:
  struct Saved {
    /// No timer's row has a lower key. Nothing if there is no timer.
    std::optional<std::string> first{};
    /// How many rows the next chore reads, and the time before which none is wanted.
    std::uint32_t page_rows = 0;
    PartitionTime resume{};
    std::uint64_t pending = 0;
    std::uint64_t fired = 0;
    partition::TableOutbox::State outbox{};
    void serialize(auto& archive) { archive(first, page_rows, resume, pending, fired, outbox); }
  };

  Schedule(Saved saved, storage::FileSet& files, table::Table& table, trace::Tracer tracer);

  [[nodiscard]] Result<void> admit(const Bytes& command,
                                   std::size_t max_message_bytes) const override;
  void fetch(const Bytes& command) override;
  Result<std::string> apply(const Bytes& command, WallTime stamp) override;
  Result<std::string> apply_within(const Bytes& command, WallTime stamp,
                                   const std::vector<std::string>& topics) override;
  Result<void> apply_internal(const Bytes& command) override;
  [[nodiscard]] bool rejects_for_good() const override { return false; }
  [[nodiscard]] partition::Outbox* outbox() override { return &outbox_; }
  void on_restored() override { outbox_.skip_numbers(partition::kNumbersSkippedAtRestore); }

  void advance(PartitionTime now, WallTime wall) override;
  [[nodiscard]] std::optional<PartitionTime> next_due() const override;
  [[nodiscard]] bool has_chore() const override;
  void fetch_chore() override;
  void do_chore() override;

  [[nodiscard]] partition::Readiness readiness(const Bytes& /*query*/) const override {
    return partition::Readiness::current;
  }
  void query(const Bytes& query, Completion<Bytes> done) override;
  [[nodiscard]] std::optional<partition::TimerCounts> timers() const override {
    return partition::TimerCounts{state_.pending, state_.outbox.waiting.size(), state_.fired};
  }
  [[nodiscard]] Bytes save() const override { return encode(state_); }
  [[nodiscard]] Digest digest() const override;

 private:
  struct Handle;
  struct Body;

  /// `topics` is null if the sender may publish to all.
  Result<std::string> apply_steps(const Bytes& command, const std::vector<std::string>* topics);
  Result<std::optional<WallTime>> take(const wire::TimerStep& step,
                                       const std::vector<std::string>* topics);
  [[nodiscard]] std::optional<Handle> handle_of(const std::string& id) const;
  [[nodiscard]] std::optional<Body> body_of(const std::string& id, const Handle& handle) const;
  void insert(const std::string& id, WallTime due, const Body& body);
  void erase(const std::string& id, WallTime due, std::uint64_t bytes);
  void fire(const std::string& key, std::string value);
  void note_row(const std::string& key);
  [[nodiscard]] bool outbox_has_room() const;

  Saved state_;
  table::Table& table_;
  trace::Tracer tracer_;
  partition::TableOutbox outbox_{state_.outbox, table_};
  /// The stamps of the latest entry.
  PartitionTime now_;
  WallTime wall_;
};

}  // namespace weir::schedule
