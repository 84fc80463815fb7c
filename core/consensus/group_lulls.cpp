// A group with nothing to replicate sends no heartbeats of its own. Its leader declares a lull, and
// the members go by the heartbeats of one another's nodes. That decides only when elections are
// held, and so has no part in safety.

#include <algorithm>
#include <chrono>

#include "core/consensus/group.h"
#include "core/consensus/libraft.h"

namespace weir::consensus {
namespace {

/// Then the leader declares it anew. A node may outlive its replica's lead without a word.
constexpr Duration kLongestLull = std::chrono::seconds(5);

}  // namespace

bool Group::rests_as_leader() {
  const MonotonicTime now = clock_.now();
  const bool idle = applicable() == log_.last() && accepts_entries() && followers_are_level();
  if (idle && lull_declared_ && now - *lull_declared_ < kLongestLull) return true;
  lull_declared_ = idle ? std::optional(now) : std::nullopt;
  return false;
}

bool Group::followers_are_level() const {
  const MonotonicTime now = clock_.now();
  std::size_t present = 1;
  for (const NodeId member : settings_.members) {
    if (member == settings_.self) continue;
    const std::optional<Contact> contact = host_.contact(member);
    if (!contact || now - contact->latest > settings_.election_timeout / 2) continue;
    if (lull_declared_ && contact->since > *lull_declared_) {
      tracer_.probe(Probe::lull_ended_by_reconnection);
      return false;
    }
    if (!replicated(member, log_.last())) return false;
    ++present;
  }
  return present > settings_.members.size() / 2;
}

bool Group::rests_as_follower() {
  if (!lull_heard_) return false;
  const MonotonicTime now = clock_.now();
  const std::optional<Contact> contact =
      leader() == NodeId() ? std::nullopt : host_.contact(leader());
  // A node that has connected again may have restarted, and then it leads nothing.
  if (!contact || contact->since > *lull_heard_ || now - *lull_heard_ > 2 * kLongestLull) {
    lull_heard_.reset();
    return false;
  }
  const MonotonicTime heard = std::max(contact->latest, *lull_heard_);
  raft_->election_timer_start = library_time(heard);
  return now - heard < settings_.election_timeout;
}

void Group::end_lull_for(NodeId candidate, Term term, const RequestVote& request) {
  // A leader's lull has not reached the candidate.
  tracer_.probe(Probe::lull_ended_by_candidate, lull_declared_.has_value());
  lull_declared_.reset();
  if (!lull_heard_ || term <= hard_.term) return;
  // A follower's leader is passing the lead on, or has been without it for a whole timeout.
  if (request.invited || candidate == leader()) lull_heard_.reset();
  if (candidate == leader()) raft_->election_timer_start = 0;
}

}  // namespace weir::consensus
