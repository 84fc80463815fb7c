// How a replica keeps a wrong state from its clients. See `Agreement`.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/partition/entry.h"
#include "core/partition/replica.h"
#include "core/routing/cluster.h"

namespace weir::partition {

Reply Replica::once_confirmed(Reply reply) {
  WEIR_ASSERT(leadership_.has_value());
  // A program may go wrong at any command. Built-in machines are checked once for each leader.
  if (members_.size() == 1 || (!machine().runs_program() && confirmed_as_leader())) return reply;
  return [this, alive = lifetime_.watch(), reply = std::move(reply)](wire::ResponseBody body) {
    if (routing::worth_retrying(body)) return reply(std::move(body));
    if (alive.expired() || !leadership_) return reply(unconfirmed());
    if (agreement_.confirmed() >= applied_) return reply(std::move(body));
    context_.tracer.probe(Probe::answer_held_for_digest);
    // Answers are held in the order of their entries, and so released in that order.
    WEIR_ASSERT(held_.empty() || held_.back().after <= applied_);
    held_.push_back({applied_, reply, std::move(body)});
    compare_.request();
  };
}

Error Replica::unconfirmed() {
  return {ErrorCode::unknown_outcome,
          "no quorum has confirmed the state of the partition's leader"};
}

Error Replica::dispute() const {
  return {ErrorCode::unavailable,
          fmt::format("the replicas of partition {} differ, and no majority agrees: {} is not "
                      "deterministic, or not the same on all nodes",
                      partition(), machine().describe())};
}

bool Replica::confirmed_as_leader() const {
  return leads() && agreement_.confirmed() >= led_from_ && !agreement_.disputed();
}

void Replica::compare(bool again) {
  if (leadership_) agreement_.ask(log_.position(applied_).term, again);
}

bool Replica::fit_to_copy() {
  if (replay_ || in_doubt() || !agreement_.recompute()) return false;
  // Followers get time to contradict a new leader, but not for ever: they may be away or need the
  // copy.
  return !leadership_ || !machine().runs_program() || confirmed_as_leader() ||
         context_.now() - led_since_ > 2 * context_.election_timeout;
}

void Replica::checkpoint_once_shared(Callback done) {
  checkpoint_wanted_ = false;
  if (!machine().runs_program() || corroborated()) return store_.checkpoint(std::move(done));
  if (!raft_) {
    // A learner has nobody to compare with.
    if (agreement_.recompute()) store_.checkpoint(std::move(done));
    return;
  }
  held_at_ = applied_;
  held_since_ = context_.now();
  store_.hold_checkpoint(std::move(done));
  if (leadership_) compare_.request();
}

void Replica::release_checkpoint() {
  // A restart recomputes all that follows the checkpoint, and so undoes a mistake that no
  // checkpoint holds. That is why a checkpoint waits for a peer's digest. The wait is bounded, or
  // the shared log would grow for as long as this group has no leader.
  if (!store_.holding()) return;
  WEIR_ASSERT(store_.checkpointing());
  const bool overdue = context_.now() - held_since_ > 4 * context_.election_timeout;
  if (agreement_.shared() >= held_at_ ||
      (overdue && !waits_for_verdict() && agreement_.recompute()))
    store_.release();
}

void Replica::release_answers() {
  for (; !held_.empty() && held_.front().after <= agreement_.confirmed(); held_.pop_front()) {
    held_.front().reply(std::move(held_.front().body));
  }
  report_progress();
}

void Replica::drop_answers() {
  for (const HeldAnswer& answer : std::exchange(held_, {})) answer.reply(unconfirmed());
}

void Replica::receive(Member from, const DigestQuestion& question) {
  if (!raft_ || leadership_) return;
  agreement_.on_question(from.node, question);
  raft_->learn_commit({question.own.index, question.term});
  settle();
  agreement_.answer();
  judge_state();
  release_checkpoint();
  if (partition() == kCatalogPartition && corroborated()) on_applied_();
}

void Replica::receive(Member from, const DigestAnswer& answer) {
  if (!leadership_) return;
  agreement_.on_answer(from.node, answer);
  release_checkpoint();
  if (partition() == kCatalogPartition && corroborated()) on_applied_();
  release_answers();
}

void Replica::receive(Member /*from*/, const AlteredEntry& complaint) {
  if (complaint.index <= log_.base().index || complaint.index > log_.last()) return;
  if (!is_intact(log_.at(complaint.index))) fault_ = altered(complaint.index);
}

bool Replica::passes_checksums(Address sender, LogIndex first,
                               const std::vector<storage::Entry>& entries) const {
  const auto bad = std::ranges::find_if_not(entries, is_intact);
  if (bad == entries.end()) return true;
  const auto before = static_cast<std::uint64_t>(bad - entries.begin());
  context_.transport.send(sender.node, {group_, sender.group, AlteredEntry{first + before}});
  return false;
}

Error Replica::altered(LogIndex index) {
  return {ErrorCode::corrupt, fmt::format("entry {} is not as its leader made it", index)};
}

void Replica::judge_state() {
  const std::optional<LogIndex> outvoted = agreement_.outvoted_at();
  const std::optional<LogIndex> index = outvoted ? outvoted : agreement_.miscomputed_at();
  if (!index || fault_ || context_.volume.stopped()) return;
  context_.tracer.probe(Probe::replica_outvoted, outvoted.has_value());
  context_.tracer.emit(trace::Diverged{partition(), group_, *index});
  fault_ = Error{ErrorCode::conflict,
                 fmt::format("it differs from {} at entry {}, through bad memory or "
                             "because {} is not deterministic",
                             outvoted ? "the majority" : "itself, when it computes again,", *index,
                             machine().describe())};
}

void Replica::tick_agreement() {
  store_agreement();
  release_checkpoint();
  agreement_.forget_shared();
  // The member that could settle a dispute may need a snapshot, which neither side would give.
  if (in_doubt() && context_.now() >= next_recomputation_) {
    next_recomputation_ = context_.now() + 4 * context_.election_timeout;
    agreement_.distrust_repeats();
    agreement_.recompute();
  }
  judge_state();
  for (const Member& member : members_) {
    // A member whose replica is lost, or whose directory an operator has emptied, no longer counts
    // as differing.
    if (agreement_.differs_from(member.node) &&
        (context_.transport.has_lost(member.node, group_) || !context_.transport.contact(member))) {
      agreement_.disregard(member.node);
    }
  }
  if (!leadership_) return agreement_.invite(leader());
  compare(/*again=*/true);
  release_answers();
  // The third member usually settles a dispute within a round trip, so wait one tick before acting.
  const bool disputed_before = std::exchange(disputed_, agreement_.disputed());
  if (!disputed_ || !disputed_before) return;
  drop_answers();
  if (!std::exchange(dispute_logged_, true)) {
    context_.tracer.notice(trace::Level::error, dispute().message);
  }
}

void Replica::store_agreement() {
  // Only an application's program can change between two starts.
  const Checksum& agreed = agreement_.agreed();
  if (!raft_ || !machine().runs_program() || agreed.index <= stored_agreement_.index) return;
  stored_agreement_ = agreed;
  store_.store(agreed);
}

}  // namespace weir::partition
