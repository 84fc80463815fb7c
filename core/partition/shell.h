#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "core/partition/effects.h"
#include "core/partition/machine.h"
#include "core/partition/receipts.h"

namespace weir::partition {

/// Does nothing but advance the time and prove the leadership.
struct Tick {};

/// For `Machine::apply_internal`.
struct InternalCommand {
  Bytes command;
  void serialize(auto& archive) { archive(command); }
};

/// Stops every change, so that `successor` can take over exactly this state.
struct Freeze {
  HandoffId handoff;
  GroupId successor;
  void serialize(auto& archive) { archive(handoff, successor); }
};

/// Ends an aborted handoff, whether or not its freeze has come.
struct Thaw {
  HandoffId handoff;
  void serialize(auto& archive) { archive(handoff); }
};

/// In the successor's log: the successor now owns the partition, under the next epoch.
struct Activate {
  HandoffId handoff;
  void serialize(auto& archive) { archive(handoff); }
};

/// The commit point of the catalog's own handoff, which has no other log to be decided in. After
/// it, the frozen source never thaws.
struct Commit {
  HandoffId handoff;
  void serialize(auto& archive) { archive(handoff); }
};

/// For `Machine::release`: these lease owners have no connection to the leader.
struct Release {
  std::vector<LeaseOwnerId> lease_owners;
  void serialize(auto& archive) { archive(lease_owners); }
};

/// Ends the log that a restore has brought from another cluster. The partition goes on under this
/// route, whatever handoff it was in.
struct Restored {
  Route route;
  void serialize(auto& archive) { archive(route); }
};

/// Ends what a salvage could read of a sole member's log, which may lack entries.
struct Salvaged {};

/// Work that changes nothing that a client could see. The leader decides when it is due.
enum class Upkeep : std::uint8_t {
  flush,  ///< Writes the table's memtable, though it is not full.
  merge,  ///< One step of the table's merges.
  chore,  ///< For `Machine::do_chore`.
};

using Command = std::variant<Tick, wire::Write, InternalCommand, Freeze, Thaw, Activate, Commit,
                             Release, Restored, Salvaged, Upkeep, table::Sizes, wire::ReceiptLimits,
                             OutboxBatch, Shipped, Relayout>;

/// What a leader writes into each entry.
inline constexpr std::uint8_t kEntryVersion = 2;

/// A log entry. Its two stamps are the only way that time enters a partition.
struct Stamped {
  /// The leader's monotonic time since its previous entry.
  Duration elapsed{};
  WallTime wall;
  Command command;
  /// Until its first entry above version 1, a partition follows the rules of version 1: replicas
  /// apply old entries again from different checkpoints, and must get what they got before.
  std::uint8_t version = 1;
  void serialize(auto& archive) { archive(elapsed, wall, command, version); }
};

struct Frozen {
  Freeze by;
  /// The freeze's position, after which the successor's log diverges from the owner's.
  LogPosition at;
  bool committed = false;
  void serialize(auto& archive) { archive(by, at, committed); }
};

/// Who owns a partition, and how far its handoffs have come.
struct Ownership {
  Route route;
  std::optional<Frozen> frozen{};
  /// Steps of this handoff, and of older ones, are refused.
  HandoffId ended{};

  [[nodiscard]] bool passes_to(GroupId group) const {
    return frozen && frozen->by.successor == group;
  }
  void serialize(auto& archive) { archive(route, frozen, ended); }
};

/// The state in a snapshot.
struct SavedPartition {
  Ownership ownership;
  PartitionTime time;
  Sequence sequence;
  Receipts::State receipts;
  MachineKind kind = MachineKind::stream;
  Bytes machine;
  version_1::EffectSenders old_effects{};
  table::State table{};
  Sequences::State senders{};
  TableOutbox::State outbox{};
  /// The latest.
  Shipped shipped{};
  /// Each `Relayout` that still counts, under the first record that it counts for.
  std::map<RecordNumber, CatalogVersion> layouts{};
  void serialize(auto& archive) {
    archive(ownership, time, sequence, receipts, kind, machine, old_effects, table, senders, outbox,
            shipped, layouts);
  }
};

/// Nothing if `bytes` are malformed, or describe what no shell would have saved.
std::optional<SavedPartition> decode_partition(const Bytes& bytes);

/// What every partition does with its log, whatever its machine: fencing, receipts, the outbox and
/// the steps of a handoff. The result of an entry never depends on which group applies it.
class Shell {
 public:
  /// `table` is made from `saved.table`, and the machine may use it. `host` is only for the trace.
  Shell(SavedPartition saved, std::unique_ptr<table::Table> table, std::unique_ptr<Machine> machine,
        GroupId host, trace::Tracer tracer);
  Shell(const Shell&) = delete;
  Shell& operator=(const Shell&) = delete;
  ~Shell() = default;

  /// Has the table read what the entry needs. An entry that is not the `next` only warms the cache.
  void fetch(const Stamped& entry, bool next);
  /// Returns the answer for the client, if the entry is a client's. The entry must have been
  /// fetched, with nothing left to wait for.
  std::optional<wire::ResponseBody> apply(LogPosition position, const Stamped& entry);
  /// Answers a query. `done` may be called at once, or after the shell has been destroyed.
  void query(const wire::Query& request, const Completion<Bytes>& done) const;

  /// The refusal for a request under this route, if the partition is frozen or has another route.
  [[nodiscard]] std::optional<wire::Moved> fence(const Route& expected) const;

  [[nodiscard]] Bytes save() const;
  /// A hash of what a handoff carries over, which excludes the ownership.
  [[nodiscard]] Digest digest() const;
  /// Set once the machine has failed to apply an internal command. Nothing more may be applied.
  [[nodiscard]] const std::optional<Error>& halted() const { return halted_; }
  [[nodiscard]] const Ownership& ownership() const { return ownership_; }
  [[nodiscard]] PartitionTime time() const { return time_; }
  [[nodiscard]] const Receipts& receipts() const { return receipts_; }
  [[nodiscard]] const Outbox& outbox() const { return outbox_; }
  /// The size of the records that the table holds.
  [[nodiscard]] std::uint64_t outbox_bytes() const { return table_outbox_.bytes(); }
  [[nodiscard]] const Shipped& shipped() const { return shipped_; }
  [[nodiscard]] wire::Shipping shipping_of(RecordNumber record) const;
  /// The version of the `Relayout` that counts for this record, or zero.
  [[nodiscard]] CatalogVersion layout_of(RecordNumber record) const;
  /// The last record that the partition has taken from that one.
  [[nodiscard]] RecordNumber taken_from(PartitionId source) const;
  [[nodiscard]] table::Table& table() const { return *table_; }
  [[nodiscard]] Machine& machine() const { return *machine_; }

 private:
  wire::ResponseBody write(LogIndex index, const wire::Write& request, WallTime stamp);
  /// Answers a write that is no repeat, if the stream's partitions keep it from being stored.
  [[nodiscard]] std::optional<Result<wire::Receipt>> turn_away(const wire::Write& request) const;
  Result<wire::Receipt> execute(LogIndex index, const wire::Write& request, const Bytes& command,
                                WallTime stamp);
  /// Puts a stored run in the outbox, unless an earlier try has, and notes that in `receipt`.
  void forward(const wire::Write& request, wire::Receipt& receipt);
  void take(const OutboxBatch& batch, WallTime stamp);
  void note_taken(PartitionId source, RecordNumber last);
  void remove(const Shipped& shipped);
  void relayout(CatalogVersion version);
  void apply_internal(const Bytes& command, const Stamped& entry);
  void skip_numbers();
  void keep_up(Upkeep work);
  void freeze(LogPosition position, const Freeze& step);
  void thaw(LogIndex index, const Thaw& step);
  void activate(LogIndex index, const Activate& step);
  void commit(const Commit& step);
  [[nodiscard]] trace::HandoffStep report(LogIndex index, HandoffId handoff) const;

  GroupId host_;
  trace::Tracer tracer_;
  Ownership ownership_;
  PartitionTime time_;
  Sequence sequence_;
  std::unique_ptr<table::Table> table_;
  Sequences sequences_;
  Receipts receipts_;
  Effects effects_;
  MachineKind kind_;
  std::unique_ptr<Machine> machine_;
  TableOutbox::State outbox_state_;
  TableOutbox table_outbox_;
  /// The machine's, or else the one above.
  Outbox& outbox_;
  Shipped shipped_;
  std::map<RecordNumber, CatalogVersion> layouts_;
  std::optional<Error> halted_;
};

}  // namespace weir::partition
