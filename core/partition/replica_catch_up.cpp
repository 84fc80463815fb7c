// How a replica comes to vote: from its disk, by learning from a source, or from a snapshot.
//
//   create or recover -> learner: pull, sync, apply -> its freeze applied -> promote -> voter
//
// A replica whose term is zero is a learner. Promotion logs the cut of all entries after the freeze
// and then a term, in that order, and the replica votes only once both are durable. So every voter
// of a target group starts from the same log. An installed snapshot likewise counts only once its
// checkpoint is durable; until then the replica neither votes nor learns.

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "core/base/assert.h"
#include "core/partition/entry.h"
#include "core/partition/replica.h"

namespace weir::partition {

Replica::Replica(const Context& context, const storage::Checkpoint& checkpoint, Callback applied)
    : context_(context),
      group_(checkpoint.group),
      members_(checkpoint.members),
      on_applied_(std::move(applied)),
      store_(context.volume, context.wal, checkpoint, *this),
      log_(checkpoint.snapshot.position),
      applied_(checkpoint.snapshot.position.index),
      hard_(checkpoint.hard),
      snapshot_source_(context, group_, *this, store_.files()),
      fetch_(context, group_, store_.files()),
      scrubber_(context, group_, store_.files()),
      agreement_(context, group_, members_),
      compare_(context.environment.tasks, [this] { compare(/*again=*/false); }),
      resume_(context.environment.tasks, [this] { resume(); }) {
  log_.apply({applied_ + 1, checkpoint.entries});
  ++context_.usage.replicas;
}

Replica::~Replica() {
  --context_.usage.replicas;
  context_.usage.trailing_bytes -= trailing_bytes_;
}

Result<std::unique_ptr<Replica>> Replica::recover(const Context& context,
                                                  const storage::Checkpoint& checkpoint,
                                                  Callback applied) {
  std::unique_ptr<Replica> replica(new Replica(context, checkpoint, std::move(applied)));
  std::optional<SavedPartition> saved = decode_partition(checkpoint.snapshot.state);
  if (!saved) {
    return fail(storage::damaged(storage::checkpoint_name(checkpoint.group),
                                 "its partition cannot be decoded"));
  }
  if (Result<void> loaded = replica->load(std::move(*saved)); !loaded) return fail(loaded.error());
  replica->agreement_.restart({replica->applied_, replica->shell_->digest()}, /*copied=*/false);
  replica->announce_applied();
  const LogIndex last = replica->log_.last();
  for (LogIndex index = replica->applied_ + 1; index <= last; ++index) {
    if (is_intact(replica->log_.at(index))) continue;
    replica->fault_ = altered(index);
    return replica;
  }
  const std::optional<Checksum>& agreed = checkpoint.agreed;
  if (agreed && agreed->index > replica->applied_ && agreed->index <= last) {
    replica->replay_ = {*agreed, replica->machine().revision()};
  }
  replica->replay_ ? replica->replay_on() : replica->start();
  return replica;
}

Result<std::unique_ptr<Replica>> Replica::create(const Context& context, GroupId group,
                                                 std::vector<Member> members,
                                                 const SavedPartition& first, Callback applied) {
  const storage::Checkpoint blank{group, std::move(members), {}, {}, {kLogOrigin, {}, {}}, {}};
  std::unique_ptr<Replica> replica(new Replica(context, blank, std::move(applied)));
  if (Result<void> loaded = replica->load(first); !loaded) return fail(loaded.error());
  replica->agreement_.restart({replica->applied_, replica->shell_->digest()}, /*copied=*/false);
  if (replica->inherited()) replica->hard_.term = kLogOrigin.term;
  replica->start_once_checkpointed();
  replica->announce(trace::ReplicaStep::created);
  return replica;
}

Result<void> Replica::load(SavedPartition saved) {
  // The catalog's log is also applied where there are no files.
  const bool in_memory = saved.kind == MachineKind::catalog;
  auto table = std::make_unique<table::Table>(std::move(saved.table), context_.usage.tables,
                                              in_memory ? nullptr : &store_.files(),
                                              saved.ownership.route.partition, context_.tracer);
  table->on_fetched = [this] { resume_.request(); };
  auto machine = context_.load_machine(saved.kind, saved.machine, store_.files(), *table);
  if (!machine) return fail(machine.error());
  if (members_.size() > 1) {
    (*machine)->observe(std::bind_front(&Agreement::keep, &agreement_));
  }
  shell_ = std::make_unique<Shell>(std::move(saved), std::move(table), std::move(*machine), group_,
                                   context_.tracer);
  stuck_.reset();
  return {};
}

bool Replica::inherited() const {
  return shell_->ownership().route.group == group_ || shell_->ownership().passes_to(group_);
}

void Replica::start_once_checkpointed() {
  store_.checkpoint([this] { start(); });
}

void Replica::start() {
  WEIR_ASSERT(!raft_ && !leadership_);
  // Entries taken over from the source are committed, even with no leader to say so. The group may
  // need a learner's vote to elect a leader, and that learner may need these entries.
  starting_ = !inherited() && !apply_up_to(log_.last());
  if (starting_) return;
  if (hard_.term != Term()) {
    WEIR_ASSERT(!learner_);
    if (context_.tracer.detailed()) {
      context_.tracer.emit(
          trace::Resumed{partition(), group_, hard_.term, hard_.vote, log_.last()});
    }
    const auto seed = static_cast<std::uint32_t>(context_.environment.random.next());
    raft_.emplace(consensus::Group::Settings{group_, context_.self, nodes_of(members_),
                                             context_.tick, context_.election_timeout,
                                             context_.chunk_bytes, seed, context_.caps},
                  context_.environment.clock, context_.tracer,
                  static_cast<consensus::Group::Host&>(*this), log_, hard_);
    if (term() == kLogOrigin.term && members_.front().node == context_.self) raft_->campaign();
    settle();
    return report_progress();
  }
  if (inherited()) return promote();
  if (learner_) return learner_->resume();
  learner_ = std::make_unique<Learner>(context_, group_, static_cast<Learner::Follower&>(*this));
  learner_->set_sources(sources_);
}

void Replica::set_sources(std::vector<Address> sources, std::optional<HandoffId> filling) {
  sources_ = std::move(sources);
  filling_ = filling;
  scrubber_.set_peers(sources_);
  if (learner_) learner_->set_sources(sources_);
}

void Replica::learn(std::vector<storage::Entry> entries) {
  // Only a learner pulls entries, one batch at a time, and never once it has applied its freeze.
  WEIR_ASSERT(learner_ && !raft_);
  WEIR_ASSERT(!awaited_ && !entries.empty());
  WEIR_ASSERT(!inherited());
  storage::Append change{log_.last() + 1, std::move(entries)};
  log_.apply(change);
  awaited_ = store(std::move(change));
}

void Replica::promote() {
  // A replica is promoted once, and only with the state that its group is to continue.
  WEIR_ASSERT(!raft_ && hard_.term == Term());
  WEIR_ASSERT(inherited());
  learner_.reset();
  const storage::Append cut{applied_ + 1, {}};
  log_.apply(cut);
  store(cut);
  WEIR_ASSERT(log_.last() == applied_);
  hard_ = {log_.position(applied_).term, NodeId()};
  awaited_ = store_.store(hard_);
  announce(trace::ReplicaStep::promoted);
}

void Replica::learn_snapshot(Address source, LogIndex at_least) {
  fetch_snapshot(source, at_least);
}

void Replica::fetch_snapshot(Address source, LogIndex at_least) {
  WEIR_ASSERT(raft_ || learner_ || starting_);
  if (!fetch_.has_room()) {
    context_.tracer.probe(Probe::cap_delayed_work);
    if (learner_ && !starting_) learner_->try_next_source();
    return;
  }
  store_.sideloader().withdraw();
  fetch_.begin(source, at_least, [this](std::optional<SnapshotFetch::Fetched> fetched) {
    if (fetched && store_.files().contradicts(fetched->snapshot.files)) {
      // The source has checked its state before giving it, and this replica's files are in the way.
      fault_ = Error{ErrorCode::conflict,
                     fmt::format("its table differs from that of node {}, through bad memory or "
                                 "because {} is not deterministic",
                                 fetched->source.node, machine().describe())};
      return;
    }
    failed_fetches_ = fetched ? 0 : failed_fetches_ + 1;
    const bool installed = fetched && install(std::move(*fetched));
    if (!installed && learner_ && !starting_) learner_->try_next_source();
  });
  announce(trace::ReplicaStep::fetching_image);
}

bool Replica::install(SnapshotFetch::Fetched fetched) {
  std::optional<SavedPartition> saved = decode_partition(fetched.snapshot.state);
  if (!saved) return false;
  // After an aborted handoff the source goes on, under indexes that the target may have used too.
  if (fetched.source.group != group_ && filling_ && saved->ownership.ended >= *filling_)
    return false;
  LogPosition position = fetched.snapshot.position;
  if (fetched.source.group != group_ && saved->ownership.passes_to(group_)) {
    // The source has logged more since the freeze, but nothing that changed the state.
    context_.tracer.probe(Probe::target_image_already_frozen);
    position = saved->ownership.frozen->at;
  }
  // If the log has the position by now, the entries after it may be ones that a leader counts on.
  const bool frees = (raft_ || starting_) && stuck_ && position.index > applied_;
  if (leadership_ || (log_.covers(position) && !frees)) {
    context_.tracer.probe(Probe::image_overtaken);
    return false;
  }
  if (const Result<void> loaded = load(std::move(*saved)); !loaded) {
    context_.volume.fail(loaded.error());
    return false;
  }

  hard_ = hard_state();
  const bool was_voter = hard_.term != Term();
  starting_ = false;
  raft_.reset();
  std::vector<storage::Entry> later;
  if (log_.covers(position)) {
    later = log_.slice(position.index + 1, log_.last(), std::numeric_limits<std::uint64_t>::max());
  }
  log_ = consensus::Log(position);
  log_.apply({position.index + 1, std::move(later)});
  applied_ = position.index;
  agreement_.restart({applied_, shell_->digest()}, /*copied=*/was_voter);
  store_.files().adopt(std::move(fetched.snapshot.files));
  scrubber_.forget_dropped();
  if (inherited()) {
    // A voter vouches for all that its snapshot covers. Only a leader of the source's term or a
    // later one is sure to have all that, so the voter adopts that term.
    const Term term = std::max(fetched.source_term, position.term);
    if (term > hard_.term) hard_ = {term, NodeId()};
    if (!was_voter) announce(trace::ReplicaStep::promoted);
    context_.tracer.probe(Probe::target_filled_after_commit,
                          !was_voter && shell_->ownership().route.group == group_);
    learner_.reset();
  }
  context_.tracer.probe(Probe::follower_installed_image, was_voter);
  start_once_checkpointed();
  announce(trace::ReplicaStep::installing_image);
  announce_applied();
  on_applied_();
  return true;
}

}  // namespace weir::partition
