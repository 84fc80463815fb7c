// A replica at work: requests, messages and checkpoints.

#include "core/partition/replica.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "core/base/assert.h"
#include "core/wire/stream.h"

namespace weir::partition {

bool Replica::refuse(const Route& route, std::optional<LeaseOwnerId> lease_owner, SessionId session,
                     const Reply& reply) {
  if (!leadership_) {
    reply(wire::NotLeader{leader()});
  } else if (route.group != group_) {
    reply(wire::Moved{});
  } else if (disputed_ && agreement_.disputed()) {
    reply(dispute());
  } else if (const auto crowded =
                 lease_owner ? leadership_->keep_alive(*lease_owner, session) : std::nullopt) {
    reply(*crowded);
  } else {
    return false;
  }
  return true;
}

void Replica::write(wire::Write request, SessionId session, Reply reply) {
  if (refuse(request.route, request.lease_owner, session, reply)) return;
  // The catalog's commands and consumers' commands free space, so a full disk does not stop them.
  if (const std::optional<NodeId> full = full_member();
      full && partition() != kCatalogPartition &&
      (!wire::from_consumer(request.command) || machine().takes_space(request.command))) {
    context_.tracer.probe(Probe::write_refused_for_space);
    return reply(
        Error{ErrorCode::overloaded,
              fmt::format("the disk of node {} is full; free some space, or hand the partition off",
                          *full)});
  }
  if (stuck_) return reply(stuck_error());
  if (!snapshot_source_.backups().admit_write()) {
    return reply(Error{ErrorCode::overloaded, "the partition is paused for the start of a backup"});
  }
  follow_revision();
  leadership_->write(std::move(request), applied_, once_confirmed(std::move(reply)));
}

void Replica::log_internal(Bytes command) {
  if (leadership_) leadership_->log_internal(std::move(command));
}

void Replica::set_revision(std::uint64_t revision, Bytes command) {
  revision_ = revision;
  revising_command_ = std::move(command);
  follow_revision();
}

void Replica::set_receipt_limits(const wire::ReceiptLimits& limits) {
  receipt_limits_ = limits;
  follow_revision();
}

void Replica::set_layout(Relayout layout) {
  layout_ = layout;
  follow_revision();
}

void Replica::follow_revision() {
  if (!leadership_ || ownership().frozen) return;
  leadership_->revise(revision_, revising_command_);
  leadership_->revise(receipt_limits_);
  leadership_->revise(layout_);
}

void Replica::on_disconnect(SessionId session) {
  if (leadership_) leadership_->on_disconnect(session);
}

void Replica::query(wire::Query request, SessionId session, Reply reply) {
  if (refuse(request.route, request.lease_owner, session, reply)) return;
  // Stored messages can still be read.
  const auto* asked = std::get_if<Bytes>(&request.body);
  if (stuck_ && (asked == nullptr || machine().readiness(*asked) != Readiness::settled)) {
    return reply(stuck_error());
  }
  reply = once_confirmed(std::move(reply));
  if (!scrubber_.has_peers())
    return leadership_->query(std::move(request), std::move(reply), static_cast<bool>(stuck_));
  leadership_->query(
      std::move(request),
      [reply = std::move(reply)](wire::ResponseBody body) {
        if (auto* error = std::get_if<Error>(&body); error && error->code == ErrorCode::corrupt) {
          *error = {ErrorCode::unavailable, error->message + "; it is being repaired"};
        }
        reply(std::move(body));
      },
      static_cast<bool>(stuck_));
}

void Replica::copy(const wire::GetCopy& request, const Reply& reply) {
  const auto prove = [&](Reply proven) {
    query({request.route, wire::TimeQuery{}}, SessionId(), std::move(proven));
  };
  snapshot_source_.backups().serve(request.question, prove, reply);
}

void Replica::propose(Command command) {
  if (leadership_ && snapshot_source_.backups().admit_write())
    leadership_->propose(std::move(command));
}

void Replica::take(const OutboxBatch& batch, Callback ended) {
  if (leadership_ && !ownership().frozen && !stuck_ && !full_member() &&
      snapshot_source_.backups().admit_write()) {
    leadership_->take(batch, std::move(ended));
  }
}

bool Replica::transfer_leadership(NodeId to) { return raft_ && raft_->transfer_leadership(to); }

std::uint64_t Replica::lag_of(NodeId member) const {
  return leadership_ && member != context_.self ? log_.last() - raft_->matched(member) : 0;
}

bool Replica::caught_up() const {
  if (leadership_) return confirmed_as_leader();
  return leader() != NodeId() && agreement_.in_step() &&
         lag_.caught_up(context_.now() - 2 * context_.election_timeout);
}

bool Replica::has_unapplied_change(LogIndex up_to) const {
  for (LogIndex index = std::min(up_to, log_.last()); index > applied_; index = index - 1) {
    const std::optional<Stamped> entry = decode<Stamped>(log_.at(index).payload);
    if (entry && !std::holds_alternative<Tick>(entry->command)) return true;
  }
  return false;
}

void Replica::suspect(const std::set<storage::FileId>& files) {
  store_.files().suspects()->insert(files.begin(), files.end());
}

void Replica::send(NodeId to, consensus::Message&& message) {
  if (spares(to, message)) return context_.tracer.probe(Probe::full_follower_left_behind);
  if (auto* answer = std::get_if<consensus::Appended>(&message.body)) {
    answer->full = !takes_entries();
  }
  if (context_.tracer.detailed()) announce_promise(to, message);
  context_.transport.send(to, {group_, group_, std::move(message)});
}

std::optional<consensus::Contact> Replica::contact(NodeId member) const {
  const auto found = std::ranges::find(members_, member, &Member::node);
  return found == members_.end() ? std::nullopt : context_.transport.contact(*found);
}

void Replica::receive(Member from, Envelope& envelope) {
  const Address sender{from.node, envelope.from};
  const auto from_member = [&](auto& body) {
    if (std::ranges::find(members_, from) != members_.end()) receive(from, body);
  };
  std::visit(
      Overloaded{
          [&](const Question& question) {
            if (std::holds_alternative<AskSnapshot>(question.body) &&
                (scrubber_.would_fail_again(from.node) || !fit_to_copy())) {
              return context_.transport.send(
                  from.node, {group_, envelope.from, TransferReply{question.token, Absent{}}});
            }
            snapshot_source_.ask(sender, question);
          },
          [&](TransferReply& transfer_reply) {
            const auto* part = std::get_if<EntriesPart>(&transfer_reply.body);
            if (part && !passes_checksums(sender, log_.last() + 1, part->entries)) {
              transfer_reply.body = Absent{};
            }
            fetch_.receive(transfer_reply);
            scrubber_.receive(transfer_reply);
            if (learner_) learner_->receive(transfer_reply);
          },
          [&](const Directive& directive) { on_directive(from.node, directive); },
          [&](const CorruptionReport& damage) { scrubber_.hear_complaint(from.node, damage.file); },
          [&](const AlteredEntry& complaint) { receive(from, complaint); }, [](const Progress&) {},
          [&](consensus::Message& message) { from_member(message); },
          [&](const DigestQuestion& question) { from_member(question); },
          [&](const DigestAnswer& answer) { from_member(answer); },
          [&](const LeadQuestion& question) { from_member(question); },
          [&](const LeadAnswer& answer) { from_member(answer); }},
      envelope.body);
}

bool Replica::takes_entries() const {
  // Committed entries wait in memory while the table waits for the disk.
  const std::uint64_t waiting = log_.bytes(applied_, std::max(applied_, raft_->applicable()));
  return waiting <= 2 * context_.max_unapplied_bytes && !context_.disk_saturated();
}

void Replica::receive(Member from, consensus::Message& message) {
  if (!raft_) return;
  auto* append = std::get_if<consensus::AppendEntries>(&message.body);
  if (append != nullptr &&
      !passes_checksums({from.node, group_}, append->previous.index + 1, append->entries)) {
    return;
  }
  if (append != nullptr) lag_.hear(append->commit);
  if (const auto* offer = std::get_if<consensus::OfferSnapshot>(&message.body)) {
    lag_.hear(offer->base.index);
  }
  if (append != nullptr && !takes_entries()) append->entries.clear();
  raft_->receive(from.node, message);
  settle();
}

void Replica::receive(Member from, const LeadQuestion& question) {
  if (!raft_ || term() > question.term) return;
  context_.transport.send(from.node, {group_, group_, LeadAnswer{question.term, question.round}});
}

void Replica::receive(Member from, const LeadAnswer& answer) {
  if (leadership_) leadership_->on_answer(from.node, answer);
}

void Replica::on_directive(NodeId controller, const Directive& directive) {
  controller_ = controller;
  reported_.reset();
  if (raft_ && directive.campaign) {
    raft_->campaign();
    settle();
  }
  report_progress();
  step_ = directive.step;
  take_step();
}

void Replica::take_step() {
  if (!leadership_ || !step_) return;
  const Ownership& ownership = shell_->ownership();
  const bool owner = ownership.route.group == group_;
  std::visit(Overloaded{[&](const Freeze& step) {
                          if (owner && !ownership.frozen) leadership_->propose(step);
                        },
                        [&](const Thaw& step) {
                          if (owner && step.handoff > ownership.ended) leadership_->propose(step);
                        },
                        [&](const Activate& step) {
                          if (ownership.passes_to(group_)) leadership_->propose(step);
                        }},
             *std::exchange(step_, std::nullopt));
}

void Replica::report_progress() {
  if (controller_ == NodeId()) return;
  const Ownership& ownership = shell_->ownership();
  Progress progress{ownership.route, HandoffId(),       Digest(),
                    ownership.ended, raft_.has_value(), raft_ || (learner_ && learner_->close())};
  if (ownership.frozen) {
    progress.frozen_for = ownership.frozen->by.handoff;
    progress.digest = shell_->digest();
    progress.confirmed = agreement_.confirmed() >= ownership.frozen->at.index;
  }
  if (std::exchange(reported_, progress) == progress) return;
  context_.transport.send(controller_, {group_, GroupId(), progress});
}

void Replica::tick() {
  // A replica is a voter or a learner, never both, and only a voter leads.
  WEIR_ASSERT(!(raft_ && learner_));
  WEIR_ASSERT(!leadership_ || raft_);
  fetch_.tick();
  scrubber_.tick();
  tick_applying();
  lag_.tick(applied_, context_.now());
  if (learner_) learner_->tick();
  if (raft_) {
    raft_->tick();
    // A new partition need not wait out an election timeout.
    if (term() == kLogOrigin.term && members_.front().node == context_.self) raft_->campaign();
    settle();
  }
  if (leadership_) {
    follow_revision();
    if (!full_member()) leadership_->maintain(/*at_tick=*/true);
    leadership_->tick();
    if (leads() && !ownership().frozen) {
      shell_->machine().tend(context_.now(), propose_internal_);
    }
    review_leadership();
  }
  tick_agreement();
  snapshot_source_.answer_waiting();
  context_.tracer.probe(Probe::dropped_file_kept_for_a_copy,
                        store_.files().remove_released(snapshot_source_.pinned_files()));
  compact();
}

void Replica::on_synced(storage::Ticket ticket) {
  if (raft_) {
    raft_->synced(ticket);
    return settle();
  }
  if (!awaited_ || ticket < *awaited_) return;
  awaited_.reset();
  start();
}

void Replica::settle() {
  WEIR_ASSERT(raft_ && !learner_);
  follow_leadership();
  apply_up_to(raft_->applicable());
  if (const auto wanted = raft_->take_wanted_snapshot()) {
    context_.tracer.probe(Probe::second_snapshot_dropped, fetch_.active());
    if (fetch_.active()) return;
    // The leader's copy may be the damaged one, so every other failure turns to another member.
    const NodeId other = members_[failed_fetches_ / 2 % members_.size()].node;
    const bool from_leader = failed_fetches_ % 2 == 0 || other == context_.self;
    fetch_snapshot({from_leader ? wanted->leader : other, group_}, wanted->at_least);
  }
}

void Replica::follow_leadership() {
  const bool leading = raft_ && raft_->is_leader();
  if (leadership_ && (!leading || term() != led_term_)) {
    leadership_->resign(leader());
    leadership_.reset();
    drop_answers();
    agreement_.forget_followers();
    context_.tracer.emit(trace::LeadershipChanged{partition(), group_, led_term_, false});
  }
  // A sole member needs no vote, and would otherwise serve from an older copy of its directory.
  if (leading && !leadership_ && !context_.transport.awaits_peers()) {
    // A member leads at most once in a term, and inherits no answer from an earlier term.
    WEIR_ASSERT(term() > led_term_);
    WEIR_ASSERT(held_.empty());
    ++context_.usage.elections_won;
    led_term_ = term();
    led_from_ = log_.last() + 1;
    agreement_.forget_followers();
    disputed_ = dispute_logged_ = false;
    led_since_ = context_.now();
    leadership_.emplace(context_, *raft_, log_, *shell_,
                        LeadProof(context_, group_, members_, led_term_), [this] { settle(); });
    context_.tracer.emit(trace::LeadershipChanged{partition(), group_, led_term_, true});
    take_step();  // A handoff may be blocking writes, so do not wait for the next directive.
  }
}

void Replica::count_trailing_bytes() {
  WEIR_ASSERT(log_.base().index <= applied_ && applied_ <= log_.last());
  WEIR_ASSERT(context_.usage.trailing_bytes >= trailing_bytes_);
  const std::uint64_t bytes = log_.bytes(log_.base().index, applied_);
  context_.usage.trailing_bytes += bytes - std::exchange(trailing_bytes_, bytes);
}

void Replica::compact() {
  count_trailing_bytes();
  // A busy replica may use what the others do not, until the node's total is reached.
  const Usage& usage = context_.usage;
  WEIR_ASSERT(usage.replicas > 0);
  const std::uint64_t share = context_.trailing_bytes / usage.replicas;
  if (usage.trailing_bytes <= context_.trailing_bytes || trailing_bytes_ <= share) return;
  const std::uint64_t excess = usage.trailing_bytes - context_.trailing_bytes;
  const std::uint64_t kept =
      std::max(share, trailing_bytes_ - std::min(trailing_bytes_, excess)) * 7 / 8;
  // Entries that a learner or a fetch is about to ask for may exceed the share. Otherwise a copy
  // under load might never catch up.
  LogIndex limit = snapshot_source_.wanted_after().value_or(applied_);
  if (limit > applied_ || log_.bytes(limit, applied_) > context_.max_unapplied_bytes) {
    limit = applied_;
  }
  // If the states turn out to differ, a third member needs these entries to decide.
  if (const LogIndex agreed = std::max(agreement_.shared(), log_.base().index);
      raft_ && machine().runs_program() &&
      log_.bytes(agreed, applied_) <= context_.max_unapplied_bytes) {
    limit = std::min(limit, agreed);
  }
  LogIndex index = log_.base().index;
  while (index < limit && log_.bytes(index, applied_) > kept) ++index;
  // Only applied entries are compacted.
  WEIR_ASSERT(index <= applied_);
  raft_ ? raft_->compact(index) : log_.compact(index);
  count_trailing_bytes();
}

void Replica::checkpoint_if_due(Callback done) {
  // Nearly every step of a merge drops a file, and a checkpoint for each would cost more.
  constexpr std::size_t kDropsSparedInAMerge = 16;
  // Until a checkpoint covers sideloaded bytes, a start must read them, and damage to them costs
  // the replica.
  constexpr Duration kQuietFor = std::chrono::seconds(1);
  const bool quiet = sideloaded_at_ && context_.now() - *sideloaded_at_ > kQuietFor;
  if (checkpoint_at_ && applied_ >= *checkpoint_at_) {
    checkpoint_at_.reset();
    checkpoint_wanted_ = true;
  }
  const bool due = store_.checkpoint_due(shell_->table().merging() ? kDropsSparedInAMerge : 0) ||
                   ((checkpoint_wanted_ || quiet) && !store_.checkpointing());
  if (!due || replay_ || waits_for_verdict()) return;
  checkpoint_once_shared(std::move(done));
  announce(trace::ReplicaStep::checkpointing);
}

storage::Snapshot Replica::snapshot() const {
  return {log_.position(applied_), shell_->save(), store_.files().manifest()};
}

storage::Checkpoint Replica::capture() {
  context_.tracer.probe(Probe::checkpoint_carries_entries, applied_ < log_.last());
  sideloaded_at_.reset();
  return {
      group_,     members_,
      {},         hard_state(),
      snapshot(), log_.slice(applied_ + 1, log_.last(), std::numeric_limits<std::uint64_t>::max())};
}

storage::HardState Replica::hard_state() const { return raft_ ? raft_->hard_state() : hard_; }

void Replica::abandon() {
  if (leadership_) leadership_->resign(NodeId());
  drop_answers();
  store_.sideloader().withdraw();
}

void Replica::retire() {
  abandon();
  store_.erase();
  announce(trace::ReplicaStep::removed);
  context_.tracer.busy(trace::StorageStep::replica_removal);
}

wire::ReplicaReport Replica::report() const {
  return {group_, term(), leadership_.has_value(), applied_, store_.files().bytes_held()};
}

void Replica::add_to(Footprint& footprint) const {
  const Receipts& receipts = shell_->receipts();
  footprint.applied_log_bytes += log_.bytes(log_.base().index, applied_);
  footprint.unapplied_entries += log_.last() - applied_;
  footprint.open_requests += leadership_ ? leadership_->open_requests() + held_.size() : 0;
  footprint.receipts += receipts.producers_at_hand();
  footprint.receipt_capacity +=
      shell_->table().flushes() ? shell_->table().sizes().senders + 1 : receipts.limits().capacity;
  footprint.file_bytes += store_.files().bytes_held();
  // A flush that finds a changed row stops the node instead.
  if (const table::Table& table = shell_->table(); table.flushes() && !context_.volume.stopped()) {
    footprint.overfull_memtable_bytes += table.overfull_bytes();
    if (leadership_) footprint.led_memtable_bytes += table.unflushed_bytes();
  }
  const std::uint64_t ids = receipts.ids().counted().count;
  const std::uint64_t capacity = receipts.limits().capacity;
  if (capacity != 0 && ids > capacity) footprint.ids_over_capacity += ids - capacity;
}

void Replica::announce(trace::ReplicaStep step) const {
  context_.tracer.emit(trace::ReplicaChanged{partition(), group_, step});
}

void Replica::announce_promise(NodeId to, const consensus::Message& message) {
  trace::Promised promise{group_, message.term, {}, {}};
  std::visit(Overloaded{[&](const consensus::RequestVote& request) {
                          if (!request.pre_vote) promise.candidate = context_.self;
                        },
                        [&](const consensus::Vote& vote) {
                          if (vote.granted && !vote.pre_vote) promise.candidate = to;
                        },
                        [&](const consensus::Appended& result) {
                          if (result.rejected != LogIndex() || result.last <= promised_) return;
                          promise.stored = promised_ = result.last;
                        },
                        [](const auto&) {}},
             message.body);
  if (promise.candidate != NodeId() || promise.stored != LogIndex()) context_.tracer.emit(promise);
}

void Replica::announce_applied() const {
  // Before its first snapshot, a learner's state is only a placeholder.
  if (!context_.tracer.detailed() || (applied_ == kLogOrigin.index && !inherited())) return;
  context_.tracer.emit(trace::Applied{partition(), group_, applied_, shell_->digest()});
}

}  // namespace weir::partition
