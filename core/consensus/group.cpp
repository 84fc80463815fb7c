// The adapter around libraft: it steps the library, and does what each update asks for.
// group_messages.cpp translates messages, and group_quiescence.cpp silences an idle group.
//
// The library decides, and does no I/O. Raft stays safe because the adapter keeps three rules:
//
//   1. No message leaves while a new term or vote is not yet durable.
//   2. The library learns that entries are persisted only after their sync, and never for an
//      entry that has been replaced since.
//   3. The host applies only entries that are both committed and durable on this node.
//
// Each comment that starts with "Guard" works around one defect of the library.

#include "core/consensus/group.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <string>

#include "core/base/assert.h"
#include "core/consensus/libraft.h"
#include "core/consensus/slowdown.h"

namespace weir::consensus {
namespace {

unsigned milliseconds(Duration duration) {
  return static_cast<unsigned>(std::chrono::ceil<std::chrono::milliseconds>(duration).count());
}

/// Half a tick, so that a heartbeat is due at every tick however the two are rounded.
unsigned heartbeat_milliseconds(Duration tick) { return milliseconds(tick / 2); }

/// The library takes ownership of the configuration, so each event needs its own.
raft_snapshot_metadata snapshot_at(LogPosition position, const std::vector<NodeId>& members) {
  raft_snapshot_metadata metadata{position.index.value, position.term.value, {}, 1};
  raft_configuration_init(&metadata.configuration);
  for (const NodeId member : members) {
    const std::string address = std::to_string(member.value);
    const int status =
        raft_configuration_add(&metadata.configuration, member.value, address.c_str(), RAFT_VOTER);
    WEIR_ASSERT(status == 0);
  }
  return metadata;
}

raft_event event_of(raft_event_type type) {
  raft_event event{};
  event.type = type;
  return event;
}

/// The library looks only at terms and types.
raft_entry entry_of(Term term) {
  static constexpr char kNeverFreed = 0;
  return {term.value, RAFT_COMMAND, {}, const_cast<char*>(&kNeverFreed)};
}

}  // namespace

Group::Group(Settings settings, Clock& clock, trace::Tracer tracer, Host& host, Log& log,
             storage::HardState hard)
    : settings_(std::move(settings)),
      clock_(clock),
      tracer_(tracer),
      host_(host),
      log_(log),
      origin_(clock.now() - 3 * Slowdown::kMax * settings_.election_timeout),
      raft_(new raft()),
      hard_(hard),
      stored_(log.last()),
      commit_(log.base().index) {
  const int status = raft_init(raft_.get(), nullptr, nullptr, settings_.self.value, "self");
  WEIR_ASSERT(status == 0);
  raft_->tracer = nullptr;  // The default one reads the environment and shares static buffers.
  raft_seed(raft_.get(), settings_.seed);
  raft_set_pre_vote(raft_.get(), true);
  raft_set_election_timeout(raft_.get(), milliseconds(settings_.election_timeout));
  raft_set_heartbeat_timeout(raft_.get(), heartbeat_milliseconds(settings_.tick));
  raft_set_install_snapshot_timeout(raft_.get(), milliseconds(settings_.tick * 2));
  raft_set_max_inflight_entries(raft_.get(),
                                static_cast<unsigned>(settings_.caps.entries_in_flight));
  start();
}

void Group::Closer::operator()(raft* library) const {
  raft_close(library, nullptr);
  delete library;
}

void Group::start() {
  // Guard, sole voter: the library elects a sole voter without a new term, and could then give two
  // different entries the same index and term. The new term is durable before any of its entries.
  if (settings_.members.size() == 1) {
    hard_ = {hard_.term + 1, settings_.self};
    hard_write_ = host_.store(hard_);
  }
  raft_snapshot_metadata base = snapshot_at(log_.base(), settings_.members);
  std::vector<raft_entry> entries;
  for (LogIndex index = log_.base().index + 1; index <= log_.last(); ++index) {
    entries.push_back(entry_of(log_.at(index).term));
  }
  raft_event event = event_of(RAFT_START);
  event.start = {hard_.term.value, hard_.vote.value, &base,
                 base.index + 1,   entries.data(),   static_cast<unsigned>(entries.size())};
  step(event, {});
}

std::uint64_t Group::library_time(MonotonicTime time) const {
  return static_cast<std::uint64_t>(
      std::chrono::floor<std::chrono::milliseconds>(time - origin_).count());
}

bool Group::step(raft_event& event, Offered offered) {
  event.time = library_time(clock_.now());
  raft_update update{};
  if (const int status = raft_step(raft_.get(), &event, &update); status != 0) {
    throw AssertionFailure(fmt::format("group {}: libraft failed on an event of type {}: {}",
                                       settings_.id, static_cast<int>(event.type),
                                       raft_strerror(status)));
  }
  store_hard_state();
  const bool took_entries = (update.flags & (RAFT_UPDATE_ENTRIES)) != 0;
  if (took_entries) store_entries(update, offered);
  for (unsigned i = 0; i < update.messages.n; ++i) emit(update.messages.batch[i]);
  // The library's commit index can go down on a follower; `commit_` never does.
  commit_ = std::max(commit_, LogIndex(raft_commit_index(raft_.get())));
  // Compaction drops only committed, durable entries, and neither index passes the log's end.
  WEIR_ASSERT(log_.base().index <= commit_ && commit_ <= log_.last());
  WEIR_ASSERT(log_.base().index <= stored_ && stored_ <= log_.last());
  if (!is_leader()) {
    transfer_.reset();
    quiescence_declared_.reset();
    sent_.clear();
    rewinds_.clear();
    rejecting_.clear();
    full_.clear();
  }
  return took_entries;
}

bool Group::step_with_heartbeats(raft_event& event, Offered offered) {
  raft_set_heartbeat_timeout(raft_.get(), 0);
  const bool took_entries = step(event, offered);
  raft_set_heartbeat_timeout(raft_.get(), heartbeat_milliseconds(settings_.tick));
  return took_entries;
}

void Group::store_hard_state() {
  const storage::HardState now{Term(raft_current_term(raft_.get())),
                               NodeId(raft_voted_for(raft_.get()))};
  if (now == hard_) return;
  // The term never goes back, and a vote stands for the rest of its term.
  WEIR_ASSERT(now.term >= hard_.term);
  WEIR_ASSERT(now.term > hard_.term || hard_.vote == NodeId());
  hard_ = now;
  hard_write_ = host_.store(now);
  tracer_.emit(trace::Voted{settings_.id, now.term, now.vote});
}

void Group::store_entries(const raft_update& update, Offered offered) {
  storage::Append change{LogIndex(update.entries.index), {}};
  if (offered.entries.empty()) {
    // The library made this entry as a new leader's barrier, and the adapter must free it.
    change.entries.push_back({hard_.term, Bytes()});
    WEIR_ASSERT(is_leader() && update.entries.n == 1);
    raft_free(update.entries.batch->batch);
  } else {
    // The library takes only entries that the event offered.
    WEIR_ASSERT(change.first >= offered.first);
    WEIR_ASSERT(change.first - offered.first + update.entries.n <= offered.entries.size());
    const auto taken = offered.entries.subspan(change.first - offered.first, update.entries.n);
    change.entries.assign(taken.begin(), taken.end());
  }
  if (change.first <= log_.last()) {
    // The library trusts the index of a finished write, so none may vouch for a replaced entry.
    tracer_.probe(Probe::log_suffix_replaced);
    // A leader never overwrites its log, and no member overwrites a committed entry.
    WEIR_ASSERT(!is_leader());
    WEIR_ASSERT(change.first > commit_);
    stored_ = std::min(stored_, change.first - 1);
    for (PendingWrite& write : writes_) write.last = std::min(write.last, change.first - 1);
  }
  log_.apply(change);
  writes_.push_back({host_.store(std::move(change)), log_.last(), clock_.now()});
}

void Group::synced(storage::Ticket ticket) {
  if (hard_write_ && *hard_write_ <= ticket) hard_write_.reset();
  for (; !held_.empty() && held_.front().ticket <= ticket; held_.pop_front()) {
    host_.send(held_.front().to, std::move(held_.front().message));
  }
  // Messages are held only while a term or a vote waits for its sync.
  WEIR_ASSERT(hard_write_ || held_.empty());
  const LogIndex before = stored_;
  for (; !writes_.empty() && writes_.front().ticket <= ticket; writes_.pop_front()) {
    stored_ = std::max(stored_, writes_.front().last);
  }
  WEIR_ASSERT(stored_ <= log_.last());
  if (stored_ == before) return;
  raft_event event = event_of(RAFT_PERSISTED_ENTRIES);
  event.persisted_entries.index = stored_.value;
  step(event, {});
}

void Group::follow_slowdown() {
  for (const NodeId member : settings_.members) {
    const auto contact = member == settings_.self ? std::nullopt : host_.contact(member);
    if (!contact) continue;
    if (std::exchange(slowdown_, contact->slowdown) == slowdown_) return;
    WEIR_ASSERT(slowdown_ >= 1 && slowdown_ <= Slowdown::kMax);
    return raft_set_election_timeout(raft_.get(), milliseconds(election_timeout()));
  }
}

void Group::tick() {
  follow_slowdown();
  // A slow leader sends fewer heartbeats, but enough for a follower that is not slow.
  if (slowdown_ > 1 && is_leader() && clock_.now() - ticked_ < settings_.election_timeout / 2) {
    return;
  }
  if (is_leader() ? quiescent_as_leader() : quiescent_as_follower()) return;
  ticked_ = clock_.now();
  // Guard, past timer: `raft_timeout` can stay in the past, and a timer armed from it would spin.
  // So the adapter never calls it, and gives the library at most one timeout for each tick.
  //
  // Guard, lasting invitation: a candidate that the leader invited would go on overriding every
  // later leader. The invitation holds for one election.
  if (raft_state(raft_.get()) == RAFT_CANDIDATE) raft_->candidate_state.disrupt_leader = false;
  begin_again_with_pre_vote();
  raft_event event = event_of(RAFT_TIMEOUT);
  // Every follower must be told of quiescence, even one that has only just been sent something.
  quiescence_declared_ ? step_with_heartbeats(event, {}) : step(event, {});
  if (transfer_ && clock_.now() >= transfer_->deadline) transfer_.reset();
  resign_if_disk_stalled();
}

bool Group::awaits_votes() const {
  return raft_state(raft_.get()) == RAFT_CANDIDATE && !raft_->candidate_state.in_pre_vote;
}

void Group::begin_again_with_pre_vote() {
  // Guard, lone candidate: once past its pre-vote, a candidate would raise its term and write to
  // its disk at each timeout for as long as it is cut off, and depose the leader on its return.
  if (raft_state(raft_.get()) != RAFT_CANDIDATE) return;
  auto& candidacy = raft_->candidate_state;
  const auto waited = library_time(clock_.now()) - raft_->election_timer_start;
  if (waited >= candidacy.randomized_election_timeout) candidacy.in_pre_vote = true;
}

void Group::resign_if_disk_stalled() {
  // The followers go on answering, so nobody would depose a leader that can apply nothing.
  if (writes_.empty() || clock_.now() - writes_.front().began < 2 * election_timeout()) {
    return;
  }
  for (const NodeId member : settings_.members) {
    if (replicated(member, log_.last()) && transfer_leadership(member)) {
      return tracer_.probe(Probe::stalled_disk_fled);
    }
  }
}

bool Group::replicated(NodeId follower, LogIndex index) const {
  raft_index match = 0;
  return raft_match_index(raft_.get(), follower.value, &match) == 0 && LogIndex(match) >= index;
}

LogIndex Group::matched(NodeId follower) const {
  raft_index match = 0;
  return LogIndex(raft_match_index(raft_.get(), follower.value, &match) == 0 ? match : 0);
}

void Group::campaign() {
  const bool idle = raft_state(raft_.get()) == RAFT_CANDIDATE ? raft_->candidate_state.in_pre_vote
                                                              : leader() == NodeId();
  // A slow node is still waiting for the answers to its last try.
  if (!idle || (slowdown_ > 1 && raft_state(raft_.get()) == RAFT_CANDIDATE)) return;
  raft_->election_timer_start = 0;  // The library's time zero is more than any timeout ago.
  raft_event event = event_of(RAFT_TIMEOUT);
  step(event, {});
}

void Group::submit(std::vector<Bytes> payloads) {
  WEIR_ASSERT(accepts_entries() && !payloads.empty());
  quiescence_declared_.reset();
  std::vector<Entry> entries;
  entries.reserve(payloads.size());
  for (Bytes& payload : payloads) entries.push_back({hard_.term, std::move(payload)});
  std::vector<raft_entry> described(entries.size(), entry_of(hard_.term));
  raft_event event = event_of(RAFT_SUBMIT);
  event.submit = {described.data(), static_cast<unsigned>(described.size())};
  const Offered offered{log_.last() + 1, entries};
  // Guard, idle probe: a follower that is silent for one tick is sent entries only with heartbeats,
  // until it has taken some. The first write after a quiet spell would wait for the next tick.
  commit_ == log_.last() ? step_with_heartbeats(event, offered) : step(event, offered);
  // A leader appends all that it is given, at the end of its log.
  WEIR_ASSERT(log_.last() + 1 == offered.first + entries.size());
}

void Group::learn_commit(LogPosition applied) {
  // Two logs that share a position share all that comes before it.
  if (applied.index > commit_ && log_.covers(applied)) commit_ = applied.index;
}

void Group::compact(LogIndex index) {
  // A handoff's target applies the source's entries before consensus knows them to be committed.
  index = std::min(index, applicable());
  if (index <= log_.base().index) return;
  raft_event event = event_of(RAFT_SNAPSHOT);
  event.snapshot = {snapshot_at(log_.position(index), settings_.members), 0};
  step(event, {});
  log_.compact(index);
}

bool Group::transfer_leadership(NodeId to) {
  if (!accepts_entries() || to == settings_.self ||
      std::ranges::find(settings_.members, to) == settings_.members.end()) {
    return false;
  }
  transfer_ = Transfer{to, clock_.now() + settings_.election_timeout};
  advance_transfer();
  return true;
}

void Group::advance_transfer() {
  // The library tells the target to campaign only once, and too early if it lags.
  if (!transfer_ || !replicated(transfer_->to, log_.last())) return;
  WEIR_ASSERT(is_leader() && transfer_->to != settings_.self);
  raft_event event = event_of(RAFT_TRANSFER);
  event.transfer.server_id = std::exchange(transfer_, std::nullopt)->to.value;
  step(event, {});
}

bool Group::is_leader() const { return raft_state(raft_.get()) == RAFT_LEADER; }

bool Group::accepts_entries() const {
  return is_leader() && !transfer_ && raft_transferee(raft_.get()) == 0;
}

NodeId Group::leader() const {
  if (is_leader()) return settings_.self;
  const bool follower = raft_state(raft_.get()) == RAFT_FOLLOWER;
  return NodeId(follower ? raft_->follower_state.current_leader.id : 0);
}

}  // namespace weir::consensus
