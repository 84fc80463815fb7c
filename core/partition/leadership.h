#pragma once

#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "core/consensus/group.h"
#include "core/partition/context.h"
#include "core/partition/lead_proof.h"
#include "core/partition/liveness.h"

namespace weir::partition {

/// One term of leadership: turns requests into log entries, and answers each when it is applied.
///
/// A query that needs the current state waits for an entry that was submitted after the query
/// arrived or, if there is none to submit, for a round of `LeadProof` and the entries logged so
/// far. Being the leader is not enough, as there may be a newer leader.
class Leadership {
 public:
  /// `submitted` is called after entries have gone to the group.
  Leadership(const Context& context, consensus::Group& group, const consensus::Log& log,
             const Shell& shell, LeadProof proof, Callback submitted);

  void write(wire::Write request, LogIndex applied, Reply reply);
  /// A replica that is `stuck` answers from what it has applied, since it will get no further.
  void query(wire::Query request, Reply reply, bool stuck);
  /// Logs a command of the broker's own, unless the previous one has yet to be applied.
  void propose(Command command);
  /// Logs the batch, unless one of its source has yet to be applied. If it is logged, `ended` is
  /// called once it has been applied, or the leadership has ended.
  void take(const OutboxBatch& batch, Callback ended);
  /// Logs an internal command ahead of any later request.
  void log_internal(Bytes command) { enqueue(InternalCommand{std::move(command)}, nullptr); }
  /// Logs the internal command that brings the machine to this revision, unless it is already
  /// logged.
  void revise(std::uint64_t revision, const Bytes& command);
  void revise(const wire::ReceiptLimits& limits);
  void revise(Relayout layout);
  /// Logs the upkeep that is due, unless some has yet to be applied.
  void maintain(bool at_tick);
  void on_answer(NodeId follower, const LeadAnswer& answer);
  /// Notes that the lease owner is alive on this connection. Fails if there are too many owners.
  std::optional<Error> keep_alive(LeaseOwnerId lease_owner, SessionId session);
  void on_disconnect(SessionId session);

  void on_applied(LogIndex index, std::optional<wire::ResponseBody> answer);
  /// Answers the queries that the applied entries have made ready. Flush the files first.
  void answer_queries(bool offer_to_all = false);
  void tick();
  /// Answers everything that is open. The leadership must be destroyed next.
  void resign(NodeId successor);

  /// Whether this leader has applied an entry of its own, and so all that earlier leaders
  /// committed.
  [[nodiscard]] bool established() const { return established_; }
  /// Does not count long polls.
  [[nodiscard]] std::size_t open_requests() const {
    return queued_.size() + submitted_.size() + proving_.size();
  }

 private:
  struct Proposal {
    Command command;
    Reply reply;
    /// The command came through `propose`.
    bool own = false;
  };
  struct Submitted {
    LogIndex index;
    Reply reply;
    bool own = false;
    /// The latest round that began before the entry was submitted.
    LeadRound round{};
  };
  struct Read {
    wire::Query query;
    Reply reply;
    MonotonicTime wait_until;
    /// The entry and the round that together prove that the leader is current. Zero until the end
    /// of the turn.
    LogIndex proof{};
    LeadRound round{};
    /// The entry after which the query last found nothing. Only a later entry can change the
    /// result.
    std::optional<LogIndex> empty_at{};
  };

  void enqueue(Command command, Reply reply, bool own = false);
  [[nodiscard]] bool machine_is_due() const;
  void submit();
  /// Gives the queries of this turn what they are to wait for.
  void await_proof(LogIndex entry, LeadRound round);
  void refuse_unsubmitted(NodeId leader);
  [[nodiscard]] Readiness readiness_of(const Read& read) const;
  [[nodiscard]] bool stays_parked(const Read& read, Readiness readiness) const;
  void consider(Read read, Readiness readiness, bool proven);
  void answer(const Read& read) const;

  const Context& context_;
  consensus::Group& group_;
  const consensus::Log& log_;
  const Shell& shell_;
  LeadProof proof_;
  /// The latest round at the last tick.
  LeadRound asked_at_tick_;
  Callback on_submitted_;

  std::vector<Proposal> queued_;
  std::size_t queued_bytes_ = 0;
  std::deque<Submitted> submitted_;
  std::deque<Read> proving_;
  std::vector<Read> parked_;
  LogIndex applied_;
  Liveness liveness_;
  /// The sources whose batches have yet to be applied.
  std::set<PartitionId> shipping_;
  /// The latest revision for which this leader has logged an internal command.
  std::uint64_t revised_ = 0;
  std::uint64_t receipts_revised_ = 0;
  CatalogVersion layout_revised_;
  /// The last entry of upkeep, and whether a client has written since it was logged.
  LogIndex upkeep_end_;
  bool written_since_upkeep_ = false;
  MonotonicTime last_stamp_;
  bool established_ = false;
  bool proposing_ = false;
  Deferred submit_;
};

}  // namespace weir::partition
