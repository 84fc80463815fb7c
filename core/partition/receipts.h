#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "core/partition/ids.h"

namespace weir::partition {

/// Remembers the outcome of each request, under its producer's sequence and under its ids, so that
/// a retry gets the first outcome and the request takes effect once.
///
/// Why forgetting a producer is safe: a request carries a time from before its first try, and its
/// receipt is kept until the *horizon* has passed the later time at which it was applied. Requests
/// from before the horizon are refused, and the horizon never goes back. A producer's receipts also
/// go when its floor passes them, and sequences below the floor are refused likewise.
///
/// The producers that wrote last are at hand, and the others in the table. Receipts are replicated
/// state, so they survive a change of leader and a handoff.
class Receipts {
 public:
  struct Producer {
    /// The sequence of the first record. The next request is the one after the last.
    ProducerSequence first;
    /// Never empty.
    std::deque<Record> records;
    void serialize(auto& archive) { archive(first, records); }
  };

  /// What a snapshot holds.
  struct State {
    wire::ReceiptLimits limits{};
    /// Empty but in a snapshot of version 1.
    std::map<std::string, Record> unmoved_ids{};
    std::map<ProducerId, Producer> producers{};
    PartitionTime horizon = PartitionTime::min();
    Ids::State ids{};
    void serialize(auto& archive) {
      archive(limits.window, limits.capacity, unmoved_ids, producers, limits.revision, horizon,
              ids);
    }
  };

  Receipts(State state, table::Table& table, trace::Tracer tracer);

  /// Looks up what `settle` will need. See `Ids::fetch`.
  void fetch(const wire::Write& write, bool next);
  /// Answers `write` from what is remembered, or refuses it, or else calls `apply` and remembers
  /// its receipt, if it gives one. Unless `rejects_for_good`, a rejection is remembered for the
  /// producer but not for the id.
  wire::ResponseBody settle(const wire::Write& write, PartitionTime now, bool rejects_for_good,
                            const Ids::Apply& apply);
  /// Comes before each entry. The machine still holds all that was written since `kept_since`.
  void expire(PartitionTime now, PartitionTime kept_since);
  void end_entry() { ids_.end_entry(); }
  /// Takes the limits if they are of a later revision.
  void revise(const wire::ReceiptLimits& limits);
  /// The limits may be newer than the restored catalog's, and must yield to the catalog's.
  void on_restored() { limits_.revision = 0; }

  [[nodiscard]] const Ids& ids() const { return ids_; }
  [[nodiscard]] const wire::ReceiptLimits& limits() const { return limits_; }
  [[nodiscard]] std::size_t producers_at_hand() const { return producers_.size(); }
  /// How long an idle partition may go without an entry. Nothing if time would free no memory.
  [[nodiscard]] std::optional<Duration> longest_idle() const;
  /// As `table::Table::obsolete`.
  [[nodiscard]] bool obsolete(std::string_view key, std::string_view value) const;
  [[nodiscard]] State save() const { return {limits_, {}, producers_, horizon_, ids_.state()}; }
  [[nodiscard]] Digest digest() const { return Digest(sum_); }

 private:
  using Producers = std::map<ProducerId, Producer>;

  /// Finds the producer, and brings it from the table if it is there.
  Producers::iterator recall(ProducerId id);
  void index(ProducerId id, const Producer& producer);
  [[nodiscard]] std::optional<Error> lack_of_room(bool new_producer) const;
  void count_in(std::uint64_t identity, const Record& record);
  void count_out(std::uint64_t identity, const Record& record);
  void remember(const wire::ProducerStamp& stamp, Record record);
  void forget_below(ProducerId id, Producer& producer, ProducerSequence floor);

  table::Table& table_;
  trace::Tracer tracer_;
  wire::ReceiptLimits limits_;
  Producers producers_;
  PartitionTime horizon_;
  Ids ids_;
  std::set<std::pair<PartitionTime, ProducerId>> producers_by_age_;
  /// The sum of the hashes of the records at hand, which each change updates in constant time.
  std::uint64_t sum_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace weir::partition
