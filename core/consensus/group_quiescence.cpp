// Quiescence: a group with nothing to replicate sends no heartbeats of its own. The leader declares
// quiescence, and the members then rely on the heartbeats that their nodes exchange anyway.
//
// Quiescence decides only when elections are held, so it cannot affect safety. Nor can it hide a
// lost leader for long: a follower's election timeout runs from the last heartbeat of the leader's
// node, a reconnection ends quiescence, and a declaration that is not renewed expires.

#include <algorithm>
#include <chrono>

#include "core/base/assert.h"
#include "core/consensus/group.h"
#include "core/consensus/libraft.h"

namespace weir::consensus {
namespace {

/// How often the leader renews its declaration. A node's heartbeats go on even if its replica has
/// stopped leading, so a declaration must expire.
constexpr Duration kLongestQuiescence = std::chrono::seconds(5);

}  // namespace

bool Group::quiescent_as_leader() {
  WEIR_ASSERT(is_leader());
  const MonotonicTime now = clock_.now();
  const bool idle = applicable() == log_.last() && accepts_entries() && followers_are_caught_up();
  if (idle && quiescence_declared_ && now - *quiescence_declared_ < kLongestQuiescence) return true;
  quiescence_declared_ = idle ? std::optional(now) : std::nullopt;
  return false;
}

bool Group::followers_are_caught_up() const {
  const MonotonicTime now = clock_.now();
  std::size_t present = 1;
  for (const NodeId member : settings_.members) {
    if (member == settings_.self) continue;
    const std::optional<Contact> contact = host_.contact(member);
    if (!contact || now - contact->latest > election_timeout() / 2) continue;
    if (quiescence_declared_ && contact->since > *quiescence_declared_) {
      tracer_.probe(Probe::lull_ended_by_reconnection);
      return false;
    }
    if (!replicated(member, log_.last())) return false;
    ++present;
  }
  return present > settings_.members.size() / 2;
}

bool Group::quiescent_as_follower() {
  // Only a leader declares quiescence.
  WEIR_ASSERT(!is_leader() && !quiescence_declared_);
  if (!quiescence_heard_) return false;
  const MonotonicTime now = clock_.now();
  const std::optional<Contact> contact =
      leader() == NodeId() ? std::nullopt : host_.contact(leader());
  // A node that has reconnected may have restarted, and then no longer leads.
  if (!contact || contact->since > *quiescence_heard_) {
    quiescence_heard_.reset();
    return false;
  }
  const MonotonicTime heard = std::max(contact->latest, *quiescence_heard_);
  raft_->election_timer_start = library_time(heard);
  // The leader gets an election timeout to renew it, since both may have been paused together.
  if (now - *quiescence_heard_ > 2 * slowdown_ * kLongestQuiescence) quiescence_heard_.reset();
  return quiescence_heard_ && now - heard < election_timeout();
}

void Group::end_quiescence_for(NodeId candidate, Term term, const RequestVote& request) {
  // If this member leads, its declaration of quiescence has not reached the candidate.
  tracer_.probe(Probe::lull_ended_by_candidate, quiescence_declared_.has_value());
  quiescence_declared_.reset();
  if (!quiescence_heard_ || term <= hard_.term) return;
  // A candidate that is past its pre-vote has a term that deposes this follower's leader, even if
  // its invitation got lost. Or that leader has lost the leadership, and is campaigning itself.
  if (request.invited || !request.pre_vote || candidate == leader()) quiescence_heard_.reset();
  if (candidate == leader()) raft_->election_timer_start = 0;
}

}  // namespace weir::consensus
