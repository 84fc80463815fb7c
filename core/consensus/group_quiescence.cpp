// A group with nothing to replicate sends no heartbeats of its own. Its leader declares quiescence,
// and the members go by the heartbeats of one another's nodes. That decides only when elections are
// held, and so has no part in safety.

#include <algorithm>
#include <chrono>

#include "core/consensus/group.h"
#include "core/consensus/libraft.h"

namespace weir::consensus {
namespace {

/// Then the leader declares it anew. A node may outlive its replica's lead without a word.
constexpr Duration kLongestQuiescence = std::chrono::seconds(5);

}  // namespace

bool Group::rests_as_leader() {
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
    if (!contact || now - contact->latest > settings_.election_timeout / 2) continue;
    if (quiescence_declared_ && contact->since > *quiescence_declared_) {
      tracer_.probe(Probe::lull_ended_by_reconnection);
      return false;
    }
    if (!replicated(member, log_.last())) return false;
    ++present;
  }
  return present > settings_.members.size() / 2;
}

bool Group::rests_as_follower() {
  if (!quiescence_heard_) return false;
  const MonotonicTime now = clock_.now();
  const std::optional<Contact> contact =
      leader() == NodeId() ? std::nullopt : host_.contact(leader());
  // A node that has connected again may have restarted, and then it leads nothing.
  if (!contact || contact->since > *quiescence_heard_ ||
      now - *quiescence_heard_ > 2 * kLongestQuiescence) {
    quiescence_heard_.reset();
    return false;
  }
  const MonotonicTime heard = std::max(contact->latest, *quiescence_heard_);
  raft_->election_timer_start = library_time(heard);
  return now - heard < settings_.election_timeout;
}

void Group::end_quiescence_for(NodeId candidate, Term term, const RequestVote& request) {
  // A leader's quiescence has not reached the candidate.
  tracer_.probe(Probe::lull_ended_by_candidate, quiescence_declared_.has_value());
  quiescence_declared_.reset();
  if (!quiescence_heard_ || term <= hard_.term) return;
  // A follower's leader is passing the lead on, or has been without it for a whole timeout.
  if (request.invited || candidate == leader()) quiescence_heard_.reset();
  if (candidate == leader()) raft_->election_timer_start = 0;
}

}  // namespace weir::consensus
