#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/partition/sequences.h"
#include "core/partition/version_1.h"

namespace weir::partition {

/// Remembers the outcome of each request, under its producer's sequence and under its ids, so that
/// a retry gets the first outcome and the request takes effect once.
///
/// Why forgetting a producer is safe: a request carries a time from before its first try, and its
/// receipt is kept until the *horizon* has passed the later time at which it was applied. Requests
/// from before the horizon are refused, and the horizon never goes back. A producer's receipts also
/// go when its floor passes them, and sequences below the floor are refused likewise.
///
/// Receipts are replicated state, so they survive a change of leader and a handoff.
class Receipts {
 public:
  /// What a snapshot holds, beside the `Sequences`.
  struct State {
    wire::ReceiptLimits limits{};
    version_1::Ids old_ids{};
    version_1::Producers old_producers{};
    PartitionTime horizon = PartitionTime::min();
    Ids::State ids{};
    void serialize(auto& archive) {
      archive(limits.window, limits.capacity, old_ids, old_producers, limits.revision, horizon,
              ids);
    }
  };

  Receipts(State state, Sequences& sequences, trace::Tracer tracer);

  /// Looks up what `settle` will need. See `Ids::fetch`.
  void fetch(const wire::Write& write, bool next);
  /// Answers `write` from what is remembered, or refuses it, or else calls `apply` and remembers
  /// its receipt, if it gives one. Unless `rejects_for_good`, a rejection is remembered for the
  /// producer but not for the id.
  wire::ResponseBody settle(const wire::Write& write, PartitionTime now, bool rejects_for_good,
                            const Ids::Apply& apply);
  /// For a message that comes from no producer: calls `apply` unless its id is remembered. False if
  /// there is no room for the id.
  bool settle_id(const wire::Write& write, PartitionTime now, const Ids::Apply& apply) {
    return ids_.settle(write, Digest(hash(write.command.view())), {now, limits_, false}, apply)
        .has_value();
  }
  /// The receipt of a request that `settle` has just answered with one. Null if it is not kept.
  [[nodiscard]] wire::Receipt* kept(const wire::ProducerStamp& stamp);
  /// Comes before each entry. The machine still holds all that was written since `kept_since`.
  void expire(PartitionTime now, PartitionTime kept_since);
  void end_entry() { ids_.end_entry(); }
  /// Takes the limits if they are of a later revision.
  void revise(const wire::ReceiptLimits& limits);
  /// The limits may be newer than the restored catalog's, and must yield to the catalog's.
  void on_restored() { limits_.revision = 0; }
  /// Forgets the producers of version 1. No node serves their clients, so none can retry.
  void on_current_version();

  [[nodiscard]] const Ids& ids() const { return ids_; }
  [[nodiscard]] const wire::ReceiptLimits& limits() const { return limits_; }
  [[nodiscard]] std::size_t producers_at_hand() const { return producers_.by_age.size(); }
  /// How long an idle partition may go without an entry. Nothing if time would free no memory.
  [[nodiscard]] std::optional<Duration> longest_idle() const;
  /// As `table::Table::obsolete`.
  [[nodiscard]] bool obsolete(std::string_view key, std::string_view value) const;
  [[nodiscard]] State save() const { return {limits_, {}, {}, horizon_, ids_.state()}; }

 private:
  [[nodiscard]] std::optional<Error> lack_of_room(bool new_producer) const;
  void remember(Sequences::Entry* known, const wire::ProducerStamp& stamp, Record record);

  Sequences& sequences_;
  /// Each has at least one record. Their numbers are consecutive, and end before its `next`.
  const Sequences::Pool& producers_;
  table::Table& table_;
  trace::Tracer tracer_;
  wire::ReceiptLimits limits_;
  PartitionTime horizon_;
  Ids ids_;
};

}  // namespace weir::partition
