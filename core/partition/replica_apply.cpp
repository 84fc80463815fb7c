// How a replica applies its log.
//
//   fetch what the next entry needs --> wait for the table, and fetch for later entries meanwhile
//                 ^                                          |
//                 +------------------ apply <----------------+
//
// Applying stops where the table waits for the disk, and after much work, so that other replicas
// get their turn. `resume` goes on with whatever was applying: the replay at a start, a learner's
// start, or a voter.

#include <fmt/core.h>

#include <utility>

#include "core/base/assert.h"
#include "core/partition/entry.h"
#include "core/partition/replica.h"

namespace weir::partition {

void Replica::resume() {
  if (context_.volume.stopped() || fault_) return;
  if (shell_->table().trouble() && !stuck_) stuck_ = {*shell_->table().trouble(), context_.now()};
  if (replay_) return replay_on();
  if (raft_) return settle();
  if (!fetch_.active() && std::exchange(starting_, false)) start();
}

void Replica::tick_applying() {
  // A damaged file is repaired from a peer, unless the peers have merged it away. They are then
  // ahead, so the replica takes a snapshot of theirs.
  const bool overtaken =
      raft_ ? agreement_.leader_applied() > applied_ && !leadership_ && leader() != NodeId()
            : starting_ && !sources_.empty();
  if (stuck_ && overtaken && context_.now() - stuck_->since > context_.link_timeout && !fault_ &&
      !fetch_.active()) {
    context_.tracer.probe(Probe::replica_stuck_on_damage);
    stuck_->since = context_.now();
    fetch_snapshot(raft_ ? Address{leader(), group_} : sources_[failed_fetches_ % sources_.size()],
                   applied_ + 1);
  }
  if (!stuck_ && !shell_->table().waits()) return;
  shell_->table().retry();
  resume_.request();
}

Error Replica::stuck_error() const {
  if (!scrubber_.has_peers()) return stuck_->why;
  return {ErrorCode::unavailable, stuck_->why.message + "; it is being repaired"};
}

bool Replica::fetch(const Stamped& entry, LogIndex last) {
  table::Table& table = shell_->table();
  if (table.waits() || table.trouble()) return false;
  shell_->fetch(entry, /*next=*/true);
  // An entry ahead may be what cannot be read.
  if (!table.reader().waits() || stuck_) return !table.waits();
  for (LogIndex index = applied_ + 2;
       index <= std::min(last, applied_ + context_.caps.entries_ahead) &&
       table.reader().bytes() < context_.caps.bytes_ahead;
       ++index) {
    if (const std::optional<Stamped> ahead = stamped_in(log_.at(index))) {
      shell_->fetch(*ahead, /*next=*/false);
    }
  }
  return false;
}

bool Replica::apply_next(LogIndex last) {
  // A voter applies an entry only once it is committed, and durable on this node.
  WEIR_ASSERT(!raft_ || applied_ < raft_->applicable());
  const storage::Entry& entry = log_.at(applied_ + 1);
  const std::optional<Stamped> stamped = stamped_in(entry);
  if (!stamped) {
    context_.volume.fail({ErrorCode::incompatible,
                          fmt::format("entry {} of group {} is of a kind that this build does "
                                      "not know; use a newer one",
                                      applied_ + 1, group_)});
    return false;
  }
  if (!fetch(*stamped, last)) return false;
  stuck_.reset();
  std::optional<wire::ResponseBody> answer = shell_->apply({++applied_, entry.term}, *stamped);
  if (shell_->halted()) context_.volume.fail(*shell_->halted());
  // If the entry stopped the node, the state that it left must not be compared with peers.
  if (context_.volume.stopped()) return false;
  agreement_.record({applied_, shell_->digest()});
  announce_applied();
  if (leadership_) leadership_->on_applied(applied_, std::move(answer));
  return true;
}

bool Replica::apply_entries(LogIndex last) {
  WEIR_ASSERT(last <= log_.last());
  std::size_t work = 0;
  // A learner stops at the freeze that names its group. Later entries belong to the source alone.
  while (applied_ < last && (raft_ || replay_ || !inherited())) {
    if (work >= shell_->table().sizes().memtable_bytes / 2 + 1) {
      resume_.request();
      return false;
    }
    if (context_.volume.stopped() || !apply_next(last)) return false;
    // A byte that only goes to a segment costs far less than one for the table.
    constexpr std::size_t kCheaperBy = 8;
    work += shell_->table().take_work() + log_.at(applied_).payload.size() / kCheaperBy;
  }
  return true;
}

bool Replica::apply_up_to(LogIndex last) {
  if (applied_ >= last) return true;
  const LogIndex before = applied_;
  const std::uint64_t messages = machine().messages();
  const std::uint64_t revision = machine().revision();
  const bool had_chore = machine().has_chore();
  const bool reached = apply_entries(last);
  store_.sideloader().flush(applied_);
  if (applied_ == before || context_.volume.stopped()) return reached;
  scrubber_.forget_dropped();
  // Checkpoint after an upgrade, so that a restart does not need the replaced program.
  if (machine().revision() != revision ||
      (had_chore && machine().runs_program() && !machine().has_chore())) {
    checkpoint_wanted_ = true;
    if (!store_.checkpointing()) checkpoint_once_shared([] {});
  }
  if (leadership_) {
    context_.usage.published += machine().messages() - messages;
    leadership_->answer_queries();
    if (!shell_->outbox().empty()) context_.transport.has_outbox_records(group_);
    if (!full_member()) leadership_->maintain(/*at_tick=*/false);
    // A handoff waits for the comparison, and the catalog's voters for the commit that it shows.
    if (ownership().frozen || partition() == kCatalogPartition) compare_.request();
  } else {
    agreement_.answer();
  }
  snapshot_source_.answer_waiting();
  compact();
  report_progress();
  on_applied_();
  return reached;
}

void Replica::replay_on() {
  // Recovery replays the log before the replica votes or learns.
  WEIR_ASSERT(replay_ && !raft_ && !learner_);
  const bool reached = apply_entries(replay_->agreed.index);
  store_.files().flush();
  scrubber_.forget_dropped();
  // With a damaged file the check is left to the peers, who may need this replica's vote.
  if (context_.volume.stopped() || (!reached && !stuck_)) return;
  const Replay replay = *std::exchange(replay_, std::nullopt);
  stored_agreement_ = replay.agreed;
  if (reached && shell_->digest() != replay.agreed.digest) {
    // A mistake that does not come again is the machine's, and the replica is rebuilt.
    if (!agreement_.recompute()) return judge_state();
    // The entries are intact and once led to the agreed digest, so the program must have changed.
    context_.tracer.emit(trace::Diverged{partition(), group_, applied_});
    fault_ = Error{ErrorCode::incompatible,
                   fmt::format("{} now gives other results for the same commands; run the code "
                               "that it had, and give changed code a new version",
                               machine().describe())};
    return;
  }
  if (reached) agreement_.restart(replay.agreed, /*copied=*/false);
  if (machine().revision() != replay.revision) store_.checkpoint([] {});
  start();
}

}  // namespace weir::partition
