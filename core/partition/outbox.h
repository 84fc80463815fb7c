#pragma once

// How messages go from one partition to others, once and in order. A partition emits numbered
// *records* as part of its replicated state, and its leader ships them to the destinations that
// are bound to their topics (core/node/shipper.h). Each receiver remembers the last number from
// each source, and a record leaves its outbox once all receivers have it.

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/storage/table/table.h"
#include "core/wire/protocol.h"

namespace weir::partition {

using wire::RecordNumber;

struct OutboxRecord {
  RecordNumber number;
  /// Messages of one topic. Empty if a salvage has lost them.
  Bytes run;
  /// Live subscribers have yet to get the messages.
  bool live = false;
};

/// A receiver's share of some records. A source sends them in order, and none while an earlier one
/// for that receiver may be missing there.
struct OutboxBatch {
  PartitionId source;
  std::vector<std::pair<RecordNumber, Bytes>> runs;
  /// Each record is one message that no destination has seen yet, so its id counts as a publish's
  /// does.
  bool ids_count = false;
  /// If a record has such an id: the number of partitions by which it was routed. A receiver that
  /// knows of more takes nothing, since it may have told someone that it lacks the id.
  std::uint32_t partitions = 0;
  void serialize(auto& archive) { archive(source, runs, ids_count, partitions); }
};

/// To a source: all receivers have its records up to this one.
struct Shipped {
  RecordNumber last;
  /// The full queue that keeps the next record back, if there is one.
  std::string full_queue{};
  /// With a full queue: the receivers that are not full have the records up to this one.
  RecordNumber others{};
  /// The destinations that have fallen behind. All others have the records up to `foremost`.
  std::vector<std::string> behind{};
  RecordNumber foremost{};
  /// Later records that are for none of those, and that all their receivers have.
  std::vector<RecordNumber> spent{};

  friend bool operator==(const Shipped&, const Shipped&) = default;
  void serialize(auto& archive) { archive(last, full_queue, others, behind, foremost, spent); }
};

/// To a source: the records that it emits from now on go by the numbers of partitions that streams
/// had at this version. A record must find the same partitions whenever it is offered.
struct Relayout {
  CatalogVersion version;
  void serialize(auto& archive) { archive(version); }
};

class Outbox : public Interface {
 public:
  /// No record up to this one is left.
  [[nodiscard]] virtual RecordNumber shipped() const = 0;
  /// The number of the latest record, or else `shipped`.
  [[nodiscard]] virtual RecordNumber latest() const = 0;
  /// If all records have this topic, and must stay until a destination is bound to it.
  [[nodiscard]] virtual std::optional<std::string> awaited_topic() const { return std::nullopt; }
  /// The next records, at least one and up to about `max_bytes`. `after` is from `shipped` to below
  /// `latest`. `done` may be called at once, or after the outbox has been destroyed.
  virtual void read(RecordNumber after, std::size_t max_bytes,
                    Completion<std::vector<OutboxRecord>> done) const = 0;
  /// In an entry.
  virtual void remove_up_to(RecordNumber last) = 0;
  /// Likewise, out of turn, if it can. The numbers rise, and are below `latest`.
  virtual void remove_each(const std::vector<RecordNumber>& /*numbers*/) {}

  [[nodiscard]] bool empty() const { return shipped() == latest(); }
};

/// The outbox of a partition whose machine has none of its own. Its records are rows of the table.
class TableOutbox final : public Outbox {
 public:
  struct State {
    RecordNumber next{1};
    /// The numbers of the records, in order, and their sizes.
    std::deque<std::pair<RecordNumber, std::uint32_t>> waiting{};
    void serialize(auto& archive) { archive(next, waiting); }
  };

  /// The state is its owner's to save, and must outlive the outbox.
  TableOutbox(State& state, table::Table& table);

  RecordNumber emit(const Bytes& run, bool live);
  /// The records that wait keep their numbers.
  void skip_numbers(std::uint64_t count) { state_.next = state_.next + count; }

  [[nodiscard]] RecordNumber shipped() const override {
    return (state_.waiting.empty() ? state_.next : state_.waiting.front().first) - 1;
  }
  [[nodiscard]] RecordNumber latest() const override {
    return state_.waiting.empty() ? shipped() : state_.waiting.back().first;
  }
  void read(RecordNumber after, std::size_t max_bytes,
            Completion<std::vector<OutboxRecord>> done) const override;
  void remove_up_to(RecordNumber last) override;
  void remove_each(const std::vector<RecordNumber>& numbers) override;

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  State& state_;
  table::Table& table_;
  std::uint64_t bytes_ = 0;
};

}  // namespace weir::partition
