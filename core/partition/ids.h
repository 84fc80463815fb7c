#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/storage/table/table.h"
#include "core/wire/protocol.h"

namespace weir::partition {

/// What is remembered of a request.
struct Record {
  wire::Receipt receipt;
  Digest request;
  PartitionTime time;

  /// Roughly what it takes in a snapshot.
  [[nodiscard]] std::uint64_t bytes() const;
  void serialize(auto& archive) { archive(receipt, request, time); }
};

/// The answer to a request that `earlier` was made for: the same receipt, or a conflict if the data
/// differ. Without an `id`, the request is known by its producer's sequence.
wire::Written replay(const Record& earlier, Digest request, std::optional<std::string_view> id,
                     Epoch epoch, const trace::Tracer& tracer);

/// The receipts of the ids that clients have chosen, in the partition's table.
///
/// An id is forgotten once the *horizon* has passed its time. The horizon never goes back, so
/// whether the row has left the table yet makes no difference.
class Ids {
 public:
  /// Some ids that count towards a capacity, and the time of the latest.
  struct Tally {
    PartitionTime time;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    void serialize(auto& archive) { archive(time, count, bytes); }
  };
  struct State {
    PartitionTime horizon = PartitionTime::min();
    /// The oldest first. Kept only while there is a capacity.
    std::deque<Tally> tallies{};
    void serialize(auto& archive) { archive(horizon, tallies); }
  };

  /// Runs a command, which for a run of messages is those that are no repeats.
  using Apply = std::function<Result<wire::Receipt>(const Bytes& command)>;
  /// How to settle a write.
  struct Terms {
    PartitionTime now;
    wire::ReceiptLimits limits;
    /// If not, a rejection is not remembered, and a retry may succeed.
    bool rejects_for_good = true;
  };

  Ids(State state, table::Table& table, trace::Tracer tracer);
  /// Takes the ids of a snapshot of version 1.
  void import(const std::map<std::string, Record>& ids, const wire::ReceiptLimits& limits);

  /// Looks up the write's ids. The answers for a run are kept if it is the `next` to be settled.
  /// It may let the reader's pages go, so it comes before the entry's other look-ups.
  void fetch(const wire::Write& write, bool next);
  /// Applies what is new in the write, and remembers its ids. An error refuses it.
  Result<wire::Written> settle(const wire::Write& write, Digest request, const Terms& terms,
                               const Apply& apply);
  /// Comes before each entry is applied.
  void expire(PartitionTime horizon, const wire::ReceiptLimits& limits);
  void end_entry() { run_ = {}; }

  /// Nothing also while the reader waits.
  [[nodiscard]] std::optional<Record> find(std::string_view id, table::Reader& reader) const;
  [[nodiscard]] const State& state() const { return state_; }
  /// The sums of the tallies.
  [[nodiscard]] const Tally& counted() const { return counted_; }

 private:
  /// One of a run's messages.
  struct Item {
    std::string_view message;
    std::optional<std::string_view> id;
    table::Lookup stored;
  };
  struct Run {
    Bytes command;
    std::vector<Item> items;
    /// The items that are being looked up. Those from `grouped` on come later.
    std::vector<std::size_t> group{};
    std::size_t grouped = 0;
  };

  void begin_run(const Bytes& command);
  [[nodiscard]] std::optional<Record> record_in(const table::Lookup& stored) const;
  [[nodiscard]] Result<void> check_room(const wire::ReceiptLimits& limits) const;
  Result<wire::Written> settle_run(const wire::Write& write, const Terms& terms,
                                   const Apply& apply);
  void remember(std::string_view id, const Record& record, const wire::ReceiptLimits& limits);

  State state_;
  table::Table& table_;
  trace::Tracer tracer_;
  Tally counted_;
  /// The run that is being fetched or settled.
  Run run_;
  /// Kept for their memory.
  std::string key_;
  std::string value_;
};

}  // namespace weir::partition
