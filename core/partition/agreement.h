#pragma once

// Consensus makes the replicas' logs equal. This checks that their states are, which bad memory or
// a program that is not deterministic can break.
//
// The leader asks each follower for its digest at an entry. A digest that a quorum has is
// *confirmed*. Two quorums share a member, so only one digest can be confirmed at an entry, and a
// replica that has another is wrong, whether or not it leads. No replica is judged by one other's
// word: with one against one and the third away, the partition waits.
//
// A member that is given a snapshot would agree with any mistake in it. So a replica keeps what its
// program has computed until another has had the same digest, and computes the rest again before
// its state goes into a snapshot.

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

  /// The replica has loaded a state. With `copied`, another member of its group made it.
  void restart(Checksum loaded, bool copied);
  /// It has applied the next entry.
  void record(Checksum applied);
  /// The program has done this for the entry that is being applied.
  void keep(Computation computation);
  /// Repeats what no other member has confirmed. False if anything has come out otherwise.
  bool recompute();
  [[nodiscard]] std::optional<LogIndex> miscomputed_at() const { return miscomputed_at_; }
  /// Drops the computations that another member has confirmed.
  void forget_shared();
  /// Its lead has begun or ended.
  void forget_followers();

  /// As the leader: asks those that have not been asked about the latest entry or, with `again`,
  /// have not agreed with it. `term` is that entry's.
  void ask(Term term, bool again);
  void on_answer(NodeId follower, const DigestAnswer& answer);
  /// Whether a follower has another digest, at an entry that no quorum has settled.
  [[nodiscard]] bool disputed() const;
  [[nodiscard]] bool dissents(NodeId follower) const;
  /// Whether those that differ from it are a quorum.
  [[nodiscard]] bool outnumbered() const;

  /// As a follower.
  void on_question(NodeId leader, const DigestQuestion& question);
  /// Answers as far as it has applied.
  void answer();
  /// Has the leader ask, unless it has done so since this replica was loaded.
  void invite(NodeId leader);
  /// Whether it had the leader's digest when they last compared.
  [[nodiscard]] bool in_step() const { return in_step_.value_or(false); }
  [[nodiscard]] bool out_of_step() const { return !in_step_.value_or(true); }
  /// The entry at which a quorum has another digest, if one is known.
  [[nodiscard]] std::optional<LogIndex> outvoted_at() const { return outvoted_at_; }

  /// Whether the member, as its follower or its leader, last had another digest.
  [[nodiscard]] bool differs_from(NodeId member) const {
    return dissents(member) || (out_of_step() && asked_by_ == member);
  }
  void disregard(NodeId member);

  /// A quorum has had this replica's digest at this entry.
  [[nodiscard]] LogIndex confirmed() const { return confirmed_.index; }
  /// Its latest that it shared with another member, or as the sole member its latest.
  [[nodiscard]] const Checksum& agreed() const { return agreed_; }
  /// The latest entry up to which it is known not to be alone with its state.
  [[nodiscard]] LogIndex shared() const { return std::max(agreed_.index, confirmed_.index); }

 private:
  struct Follower {
    LogIndex asked;
    LogIndex matched;
    std::optional<LogIndex> differs_at;
    /// As in its answer, and since when it has said so.
    LogIndex copied;
    MonotonicTime copied_since;
  };

  [[nodiscard]] const Checksum* at(LogIndex index) const;
  [[nodiscard]] bool counts(const Follower& follower) const;
  void confirm();
  void repeat_oldest();
  void forget_below(LogIndex index);

  const Context& context_;
  GroupId group_;
  std::size_t quorum_;
  /// Of the latest entries, without gaps.
  std::deque<Checksum> history_;
  Checksum confirmed_;
  Checksum agreed_;
  std::map<NodeId, Follower> followers_;
  std::deque<std::pair<LogIndex, Computation>> unshared_;
  std::size_t unshared_bytes_ = 0;
  std::optional<LogIndex> miscomputed_at_;

  NodeId asked_by_;
  std::optional<Checksum> question_;
  std::optional<LogIndex> answered_;
  /// A confirmed digest that it has yet to reach. Later ones wait, or it might never catch one.
  std::optional<Checksum> verdict_;
  LogIndex copied_;
  std::optional<bool> in_step_;
  std::optional<LogIndex> outvoted_at_;
};

}  // namespace weir::partition
