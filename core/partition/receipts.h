#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>

#include "core/base/trace.h"
#include "core/wire/protocol.h"

namespace weir::partition {

/// Remembers the outcome of each request for a window of partition time, so that a retry gets the
/// first outcome and the request takes effect once.
///
/// Why forgetting is safe: a request carries a time from before its first try, and its receipt is
/// kept for a window from the later time at which it was applied. So once a receipt has expired,
/// every retry of the request is too old, and is refused. A producer's receipts also go when its
/// floor passes them, and sequences below the floor are refused likewise. Receipts are replicated
/// state, so they survive a change of leader and a handoff.
class Receipts {
 public:
  struct Record {
    wire::Receipt receipt;
    Digest request;
    PartitionTime time;
    void serialize(auto& archive) { archive(receipt, request, time); }
  };

  struct Producer {
    /// The sequence of the first record. The next request is the one after the last.
    ProducerSequence first;
    /// Never empty.
    std::deque<Record> records;
    void serialize(auto& archive) { archive(first, records); }
  };

  /// What a snapshot holds.
  struct Table {
    Duration window{};
    std::uint32_t capacity = 0;
    std::map<std::string, Record> ids{};
    std::map<ProducerId, Producer> producers{};
    void serialize(auto& archive) { archive(window, capacity, ids, producers); }
  };

  Receipts(Table table, trace::Tracer tracer);
  Receipts(const Receipts&) = delete;
  Receipts& operator=(const Receipts&) = delete;
  ~Receipts() = default;

  /// Answers `write` from what is remembered, or refuses it, or else calls `apply` and remembers
  /// its receipt, if it gives one. Every receipt older than the window must have been expired.
  /// Unless `rejects_for_good`, a rejection is remembered for the producer but not for the id.
  wire::ResponseBody settle(const wire::Write& write, PartitionTime now, bool rejects_for_good,
                            const std::function<Result<wire::Receipt>()>& apply);
  void expire(PartitionTime now);

  [[nodiscard]] std::optional<wire::Receipt> find(const std::string& id) const;
  [[nodiscard]] bool empty() const { return table_.ids.empty() && table_.producers.empty(); }
  [[nodiscard]] const Table& table() const { return table_; }
  [[nodiscard]] Digest digest() const { return Digest(sum_); }

 private:
  using IdEntry = std::map<std::string, Record>::iterator;

  wire::Written replay(const Record& earlier, Digest request, const wire::Write& write,
                       PartitionTime now) const;
  [[nodiscard]] std::optional<Error> lack_of_room(bool new_producer, bool new_id) const;
  void count_in(std::uint64_t identity, const Record& record);
  void count_out(std::uint64_t identity, const Record& record);
  void remember(const wire::ProducerStamp& stamp, Record record);
  void forget_below(ProducerId id, Producer& producer, ProducerSequence floor);

  Table table_;
  trace::Tracer tracer_;
  std::deque<IdEntry> ids_by_age_;
  std::set<std::pair<PartitionTime, ProducerId>> producers_by_age_;
  /// The sum of the records' hashes, which each change updates in constant time.
  std::uint64_t sum_ = 0;
  /// Roughly what the records take in a snapshot.
  std::uint64_t bytes_ = 0;
};

}  // namespace weir::partition
