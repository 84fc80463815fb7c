#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/footprint.h"
#include "core/consensus/group.h"
#include "core/partition/agreement.h"
#include "core/partition/leadership.h"
#include "core/partition/replication_lag.h"
#include "core/partition/transfer/learner.h"
#include "core/partition/transfer/scrubber.h"
#include "core/partition/transfer/snapshot_fetch.h"
#include "core/partition/transfer/snapshot_source.h"
#include "core/storage/replica_store.h"

namespace weir::partition {

/// One member of one group: a partition's shell and machine, their log, and their place on disk.
///
/// Every replica starts from its partition's first state. In the first group it votes at once. In
/// a handoff's target it is a learner until it has applied the freeze that names its group; from
/// there the group continues the log on its own.
class Replica final : consensus::Group::Host,
                      storage::ReplicaStore::Owner,
                      SnapshotSource::Host,
                      Learner::Follower {
 public:
  /// Both fail if the machine cannot be loaded. `applied` is called after each run of entries, and
  /// after each installed snapshot. A recovered replica may have a `fault` at once.
  static Result<std::unique_ptr<Replica>> recover(const Context& context,
                                                  const storage::Checkpoint& checkpoint,
                                                  Callback applied);
  static Result<std::unique_ptr<Replica>> create(const Context& context, GroupId group,
                                                 std::vector<Member> members,
                                                 const SavedPartition& first, Callback applied);

  ~Replica() override;

  void write(wire::Write request, SessionId session, Reply reply);
  void query(wire::Query request, SessionId session, Reply reply);
  void copy(const wire::GetCopy& request, const Reply& reply);
  void on_disconnect(SessionId session);
  void receive(Member from, Envelope& envelope);
  void tick();
  /// Begins a checkpoint if one is needed, and then calls `done` when it is durable.
  void checkpoint_if_due(Callback done);
  /// Its checkpoint is large with entries, and is to be replaced once they have been applied.
  void checkpoint_once_applied() { checkpoint_at_ = log_.last(); }
  [[nodiscard]] bool checkpointing() const {
    return store_.checkpointing() && !(store_.holding() && waits_for_verdict());
  }
  /// Sets the replicas from which this one can copy entries and files, and the handoff, if any,
  /// whose target is this group.
  void set_sources(std::vector<Address> sources, std::optional<HandoffId> filling);
  /// Logs a command of the broker's own, if this replica leads and no other is on its way.
  void propose(Command command);
  /// As `Leadership::take`, if this replica leads and takes writes.
  void take(const OutboxBatch& batch, Callback ended);
  /// Whenever this replica leads and the machine is below this revision, it logs `command` first.
  void set_revision(std::uint64_t revision, Bytes command);
  /// Likewise for the limits of its receipts.
  void set_receipt_limits(const wire::ReceiptLimits& limits);
  void set_layout(Relayout layout);
  /// If this replica leads, logs the internal command ahead of the next write.
  void log_internal(Bytes command);
  /// A member whose full disk must stop writes: this member, or one that a quorum needs.
  [[nodiscard]] std::optional<NodeId> full_member() const;
  [[nodiscard]] Scrubber& scrubber() { return scrubber_; }
  /// Has the scrubber check these files, which may be damaged, missing or cut short.
  void suspect(const std::set<storage::FileId>& files);
  /// Logs the latest agreed digest, so that the next start can tell if the program has changed.
  void store_agreement();
  /// Set by `recover`, `receive` or `tick` if the replica's state cannot be trusted. The caller
  /// must then `abandon` and destroy the replica. The code `incompatible` means that the files are
  /// sound.
  [[nodiscard]] const std::optional<Error>& fault() const { return fault_; }
  /// Ends the replica's leadership, and leaves its files as they are.
  void abandon();
  bool transfer_leadership(NodeId to);
  /// Deletes its files. The replica must be destroyed next.
  void retire();

  [[nodiscard]] PartitionId partition() const { return shell_->ownership().route.partition; }
  [[nodiscard]] GroupId group() const { return group_; }
  [[nodiscard]] const Ownership& ownership() const { return shell_->ownership(); }
  [[nodiscard]] const std::vector<Member>& members() const { return members_; }
  [[nodiscard]] const Shell& shell() const { return *shell_; }
  [[nodiscard]] const Machine& machine() const { return shell_->machine(); }
  /// Whether this replica leads, and has applied all that earlier leaders committed.
  [[nodiscard]] bool leads() const { return leadership_ && leadership_->established(); }
  [[nodiscard]] bool awaits_votes() const { return raft_ && raft_->awaits_votes(); }
  /// Zero if unknown.
  [[nodiscard]] NodeId leader() const override {
    return raft_ && (leadership_ || !raft_->is_leader()) ? raft_->leader() : NodeId();
  }
  /// Whether this replica leads, and has taken writes or queries that it has yet to answer.
  [[nodiscard]] bool busy() const {
    return leadership_ && leadership_->open_requests() + held_.size() > 0;
  }
  /// How many of the leader's entries the member lacks. Zero unless this replica leads.
  [[nodiscard]] std::uint64_t lag_of(NodeId member) const;
  [[nodiscard]] bool votes() const { return raft_.has_value(); }
  [[nodiscard]] LogIndex last_index() const override { return log_.last(); }
  /// Whether an entry up to this one, other than a tick, has yet to be applied.
  [[nodiscard]] bool has_unapplied_change(LogIndex up_to) const;
  /// Whether this replica leads a quorum that has its digest, or keeps up with a leader and has the
  /// leader's digest.
  [[nodiscard]] bool caught_up() const;
  /// Whether this replica is the sole member, or a peer has had its current state.
  [[nodiscard]] bool corroborated() const { return agreement_.shared() >= applied_; }
  [[nodiscard]] wire::ReplicaReport report() const;
  void add_to(Footprint& footprint) const;

 private:
  struct HeldAnswer {
    LogIndex after;
    Reply reply;
    wire::ResponseBody body;
  };

  /// The part of a recovered log whose outcome is known.
  struct Replay {
    Checksum agreed;
    /// The machine's revision in the checkpoint.
    std::uint64_t revision = 0;
  };
  /// The next entry needs a file that cannot be read.
  struct Stuck {
    Error why;
    MonotonicTime since;
  };

  Replica(const Context& context, const storage::Checkpoint& checkpoint, Callback applied);

  void send(NodeId to, consensus::Message&& message) override;
  storage::Ticket store(storage::Change change) override;
  [[nodiscard]] std::optional<consensus::Contact> contact(NodeId member) const override;
  [[nodiscard]] storage::Checkpoint capture() override;
  void on_synced(storage::Ticket ticket) override;
  [[nodiscard]] const consensus::Log& log() const override { return log_; }
  [[nodiscard]] LogIndex applied() const override { return applied_; }
  [[nodiscard]] Term term() const override { return hard_state().term; }
  [[nodiscard]] storage::Snapshot snapshot() const override;
  [[nodiscard]] bool fit_to_copy() override;
  void learn(std::vector<storage::Entry> entries) override;
  void learn_snapshot(Address source, LogIndex at_least) override;
  void on_close_changed() override { report_progress(); }

  // replica.cpp: serving.
  void receive(Member from, const LeadQuestion& question);
  void receive(Member from, const LeadAnswer& answer);
  void receive(Member from, consensus::Message& message);
  void on_directive(NodeId controller, const Directive& directive);
  /// Whether this voter has room for more of its leader's entries.
  [[nodiscard]] bool takes_entries() const;
  void take_step();
  /// Follows up on whatever the group has just done.
  void settle();
  void follow_leadership();
  void compact();
  void count_trailing_bytes();
  void report_progress();
  [[nodiscard]] bool refuse(const Route& route, std::optional<LeaseOwnerId> lease_owner,
                            SessionId session, const Reply& reply);
  void follow_revision();
  [[nodiscard]] storage::HardState hard_state() const;
  void announce(trace::ReplicaStep step) const;
  void announce_applied() const;
  void announce_promise(NodeId to, const consensus::Message& message);

  // replica_apply.cpp: applying the log. Each gives false if it has had to stop short.
  bool apply_up_to(LogIndex last);
  bool apply_entries(LogIndex last);
  bool apply_next(LogIndex last);
  bool fetch(const Stamped& entry, LogIndex last);
  /// Applies a recovered log as far as its outcome is known, checks that outcome, and starts.
  void replay_on();
  void resume();
  void tick_applying();
  [[nodiscard]] Error stuck_error() const;

  // replica_sideload.cpp.
  /// The change is in `log_` already.
  void sideload(storage::Append& change);

  // replica_leading.cpp: choosing the leader, and coping with full or slow members.
  [[nodiscard]] bool is_quorum(const std::function<bool(NodeId)>& counts) const;
  [[nodiscard]] bool quorum_has_room() const;
  /// Whether the message is kept from a follower that has no room for it.
  [[nodiscard]] bool spares(NodeId follower, const consensus::Message& message) const;
  [[nodiscard]] bool fit_to_lead(NodeId member) const;
  void review_leadership();

  // replica_agreement.cpp: comparing states.
  /// Holds the answer back, where it must, until a quorum has had the state that gave it.
  [[nodiscard]] Reply once_confirmed(Reply reply);
  [[nodiscard]] bool confirmed_as_leader() const;
  /// Whether a peer has another digest, and no quorum has yet shown which is right.
  [[nodiscard]] bool in_doubt() const {
    return leadership_ ? agreement_.disputed() : agreement_.out_of_step();
  }
  /// Whether it takes no checkpoint, so that a start with corrected code can still replay its log.
  /// A dispute that is never settled must not fill the disk, so that has a limit.
  [[nodiscard]] bool waits_for_verdict() const {
    constexpr std::uint64_t kTimesTheLogsSize = 8;
    return in_doubt() && !context_.wal.holds_back(group_, kTimesTheLogsSize);
  }
  void compare(bool again);
  void checkpoint_once_shared(Callback done);
  void release_checkpoint();
  void release_answers();
  void drop_answers();
  void receive(Member from, const DigestQuestion& question);
  void receive(Member from, const DigestAnswer& answer);
  void receive(Member from, const AlteredEntry& complaint);
  /// Whether every entry has its leader's checksum. Reports the first bad entry to the sender.
  [[nodiscard]] bool passes_checksums(Address sender, LogIndex first,
                                      const std::vector<storage::Entry>& entries) const;
  /// Sets `fault` if the replica's state has proved wrong.
  void judge_state();
  void tick_agreement();
  [[nodiscard]] Error dispute() const;
  [[nodiscard]] static Error unconfirmed();
  [[nodiscard]] static Error altered(LogIndex index);

  // replica_catch_up.cpp: starting, learning and installing snapshots.
  Result<void> load(SavedPartition saved);
  /// Begins to vote or to learn. All that is in memory is durable.
  void start();
  void start_once_checkpointed();
  void promote();
  void fetch_snapshot(Address source, LogIndex at_least);
  bool install(SnapshotFetch::Fetched fetched);
  /// Whether the state is this group's to continue.
  [[nodiscard]] bool inherited() const;

  const Context& context_;
  GroupId group_;
  std::vector<Member> members_;
  Callback on_applied_;
  storage::ReplicaStore store_;
  consensus::Log log_;
  LogIndex applied_;
  /// This replica's part of `Usage::trailing_bytes`.
  std::uint64_t trailing_bytes_ = 0;
  /// The term and the vote while there is no `raft_`.
  storage::HardState hard_;
  std::unique_ptr<Shell> shell_;
  /// While the sideloader expects pieces, this has been given the entries up to `forecast_to_`.
  Forecast forecast_;
  LogIndex forecast_to_;
  /// When it last sideloaded, unless a checkpoint has been captured since.
  std::optional<MonotonicTime> sideloaded_at_;

  /// At most one of these two. With neither, the replica waits for its disk.
  std::optional<consensus::Group> raft_;
  std::unique_ptr<Learner> learner_;
  /// The write that a learner waits for: its last pull, or its promotion.
  std::optional<storage::Ticket> awaited_;
  std::vector<Address> sources_;
  std::optional<HandoffId> filling_;

  std::optional<Leadership> leadership_;
  /// The highest index that the replica has traced as durable.
  LogIndex promised_;
  Term led_term_;
  /// When the replica began to lead, or last tried to transfer leadership.
  MonotonicTime led_since_;
  LogIndex last_at_tick_;
  ReplicationLag lag_;
  SnapshotSource snapshot_source_;
  SnapshotFetch fetch_;
  std::size_t failed_fetches_ = 0;
  Scrubber scrubber_;
  NodeId controller_;
  /// The controller's latest step, kept until this replica leads.
  std::optional<HandoffStep> step_;
  std::optional<Progress> reported_;
  std::uint64_t revision_ = 0;
  Bytes revising_command_;
  Relayout layout_;
  wire::ReceiptLimits receipt_limits_;

  Agreement agreement_;
  Checksum stored_agreement_;
  /// The machine has a revision that no checkpoint holds yet.
  bool checkpoint_wanted_ = false;
  std::optional<LogIndex> checkpoint_at_;
  std::optional<Replay> replay_;
  /// `start` waits for entries to be applied.
  bool starting_ = false;
  std::optional<Stuck> stuck_;
  /// The entry that a held checkpoint was captured at, and when.
  LogIndex held_at_;
  MonotonicTime held_since_;
  /// The first entry of the current leadership.
  LogIndex led_from_;
  std::deque<HeldAnswer> held_;
  /// Whether the digests were in dispute at the last tick.
  bool disputed_ = false;
  bool dispute_logged_ = false;
  /// While in doubt, the replica repeats its computations from time to time.
  MonotonicTime next_recomputation_;
  std::optional<Error> fault_;
  Deferred compare_;
  Deferred resume_;
  Lifetime lifetime_;
  std::function<void(Bytes)> propose_internal_ =
      lifetime_.guard([this](Bytes command) { propose(InternalCommand{std::move(command)}); });
};

}  // namespace weir::partition
