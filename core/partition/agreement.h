#pragma once

// Consensus makes the replicas' logs equal. `Agreement` checks that their states are equal too,
// which bad memory or a program that is not deterministic can break.
//
// The leader asks each follower for its digest at an entry. A digest that a quorum has is
// *confirmed*. Two quorums share a member, so only one digest can be confirmed at an entry, and a
// replica with another digest is wrong, whether or not it leads. No replica is judged on the word
// of a single peer: with one against one and the third away, the partition waits.
//
// A member that installs a snapshot would agree with any mistake in that snapshot. So a replica
// keeps its program's computations until a peer has had the same digest, and repeats the unshared
// ones before its state goes into a snapshot.

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "core/partition/context.h"

namespace weir::partition {

class Agreement {
 public:
  Agreement(const Context& context, GroupId group, const std::vector<Member>& members);

  /// The replica has loaded a state. `copied` means that the state is another member's snapshot.
  void restart(Checksum loaded, bool copied);
  /// The replica has applied the next entry.
  void record(Checksum applied);
  /// Keeps what the program computed for the entry that is being applied.
  void keep(Computation computation);
  /// Repeats each computation that no peer has confirmed, once. False if any result differs.
  bool recompute();
  /// Has `recompute` repeat them all again, since bad memory may make one mistake twice.
  void distrust_repeats() { repeated_ = LogIndex(); }
  [[nodiscard]] std::optional<LogIndex> miscomputed_at() const { return miscomputed_at_; }
  /// Drops the computations that another member has confirmed.
  void forget_shared();
  /// Called when the replica's leadership begins or ends. A dispute outlasts the leadership.
  void forget_followers();

  /// As the leader: asks about the latest entry, whose term is `term`. Asks the followers that have
  /// not been asked yet or, with `again`, all that have not agreed yet.
  void ask(Term term, bool again);
  void on_answer(NodeId follower, const DigestAnswer& answer);
  /// Whether a follower has another digest, at an entry that no quorum has settled.
  [[nodiscard]] bool disputed() const;
  [[nodiscard]] bool dissents(NodeId follower) const;
  /// Whether a quorum of followers differs from this leader.
  [[nodiscard]] bool outnumbered() const;

  /// As a follower.
  void on_question(NodeId leader, const DigestQuestion& question);
  /// Answers the leader's question, as far as this replica has applied.
  void answer();
  /// Prompts the leader for a question, unless one has come since this replica was loaded.
  void invite(NodeId leader);
  /// Whether this follower had the leader's digest when they last compared.
  [[nodiscard]] bool in_step() const { return in_step_.value_or(false); }
  [[nodiscard]] bool out_of_step() const { return !in_step_.value_or(true); }
  /// The latest entry that a leader has said it has applied.
  [[nodiscard]] LogIndex leader_applied() const { return leader_applied_; }
  /// The entry at which a quorum has another digest, if one is known.
  [[nodiscard]] std::optional<LogIndex> outvoted_at() const { return outvoted_at_; }

  /// Whether the member, as this replica's follower or leader, last had another digest.
  [[nodiscard]] bool differs_from(NodeId member) const {
    return dissents(member) || (out_of_step() && asked_by_ == member);
  }
  void disregard(NodeId member);

  /// A quorum has had this replica's digest at this entry.
  [[nodiscard]] LogIndex confirmed() const { return confirmed_.index; }
  /// The latest digest that this replica shared with a peer. A sole member's is simply its latest.
  [[nodiscard]] const Checksum& agreed() const { return agreed_; }
  /// The latest entry at which a peer is known to have had this replica's state.
  [[nodiscard]] LogIndex shared() const { return std::max(agreed_.index, confirmed_.index); }

 private:
  struct Follower {
    LogIndex asked;
    LogIndex matched;
    std::optional<LogIndex> differs_at;
    /// The follower's `DigestAnswer::copied`, and when that last changed.
    LogIndex copied;
    MonotonicTime copied_since;
  };

  [[nodiscard]] const Checksum* at(LogIndex index) const;
  [[nodiscard]] bool counts(const Follower& follower) const;
  void confirm();
  void repeat(const std::pair<LogIndex, Computation>& computed);
  void drop_oldest();
  void forget_below(LogIndex index);

  const Context& context_;
  GroupId group_;
  std::size_t quorum_;
  /// The digests after the latest entries, without gaps.
  std::deque<Checksum> history_;
  Checksum confirmed_;
  Checksum agreed_;
  std::map<NodeId, Follower> followers_;
  std::deque<std::pair<LogIndex, Computation>> unshared_;
  std::size_t unshared_bytes_ = 0;
  /// The computations up to this entry have been repeated.
  LogIndex repeated_;
  std::optional<LogIndex> miscomputed_at_;

  NodeId asked_by_;
  LogIndex leader_applied_;
  std::optional<Checksum> question_;
  std::optional<LogIndex> answered_;
  /// A confirmed digest at an entry that this follower has yet to apply. Later ones are ignored
  /// meanwhile, or a lagging follower might never reach one.
  std::optional<Checksum> verdict_;
  LogIndex copied_;
  std::optional<bool> in_step_;
  std::optional<LogIndex> outvoted_at_;
};

}  // namespace weir::partition
