#include "core/partition/leadership.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "core/base/assert.h"
#include "core/partition/entry.h"
#include "core/routing/topics.h"
#include "core/wire/stream.h"

namespace weir::partition {
namespace {

/// An idle leader logs a tick no more often, to let receipts expire.
constexpr Duration kIdleTickInterval = std::chrono::seconds(1);

Result<void> check_identity(const wire::Write& request, const Shell& shell) {
  if (request.ids_in_run && (request.id || request.effect || !shell.machine().takes_runs() ||
                             wire::from_consumer(request.command))) {
    return fail(ErrorCode::protocol, "only a plain run of messages has ids in it");
  }
  if (request.forward &&
      (request.id || request.ids_in_run || !shell.machine().takes_runs() ||
       shell.machine().outbox() != nullptr || wire::from_consumer(request.command))) {
    return fail(ErrorCode::protocol, "only a stream's plain run of messages can be forwarded");
  }
  if (const auto& effect = request.effect;
      effect && effect->keeps_latest() &&
      (effect->numbering != wire::Numbering::chained || !effect->next)) {
    return fail(ErrorCode::protocol, "the effect is numbered as in an older protocol");
  }
  if (request.id && request.route.partition == kCatalogPartition) {
    return fail(ErrorCode::protocol, "the catalog takes no ids");
  }
  const wire::ProducerStamp& stamp = request.producer;
  if (stamp.sequence < stamp.floor || stamp.sequence - stamp.floor >= wire::kMaxProducerWindow ||
      stamp.sequence.value > std::numeric_limits<std::int64_t>::max()) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("a producer's sequence must be within {} of its floor",
                            wire::kMaxProducerWindow));
  }
  return request.id ? routing::check_id(*request.id) : Result<void>();
}

}  // namespace

Leadership::Leadership(const Context& context, consensus::Group& group, const consensus::Log& log,
                       const Shell& shell, LeadProof proof, Callback submitted)
    : context_(context),
      group_(group),
      log_(log),
      shell_(shell),
      proof_(std::move(proof)),
      on_submitted_(std::move(submitted)),
      liveness_(context),
      last_stamp_(context.now()),
      submit_(context.environment.tasks, [this] { submit(); }) {
  WEIR_ASSERT(group_.is_leader());
  enqueue(Tick{}, nullptr);
}

void Leadership::write(wire::Write request, LogIndex applied, Reply reply) {
  WEIR_ASSERT(applied <= log_.last());
  if (const std::optional<wire::Moved> moved = shell_.fence(request.route)) {
    context_.tracer.fenced(LogIndex(), request.route);
    return reply(*moved);
  }
  const Result<void> admitted = check_identity(request, shell_).and_then([&] {
    return shell_.machine().admit(request.command, context_.max_message_bytes);
  });
  if (!admitted) return reply(admitted.error());
  if (request.ids_in_run &&
      wire::count_messages(request.command.view()) > wire::kMaxMessagesWithIds) {
    return reply(
        Error{ErrorCode::too_large, fmt::format("a batch with ids is over the limit of {} messages",
                                                wire::kMaxMessagesWithIds)});
  }
  const std::uint64_t unapplied = log_.bytes(applied, log_.last()) + queued_bytes_;
  if ((unapplied > 0 && unapplied >= context_.max_unapplied_bytes) || context_.disk_saturated() ||
      (shell_.table().tiers() > context_.caps.tiers && shell_.table().merging())) {
    context_.tracer.probe(Probe::write_refused_for_backlog);
    return reply(Error{ErrorCode::overloaded, "the partition's disks are not keeping up"});
  }
  if (request.forward && shell_.outbox_bytes() >= context_.caps.outbox_bytes) {
    context_.tracer.probe(Probe::write_refused_for_outbox);
    const std::string& queue = shell_.shipped().full_queue;
    return reply(Error{ErrorCode::overloaded,
                       queue.empty()
                           ? "the other destinations of the topic are not keeping up"
                           : fmt::format("the queue '{}' is full (max-messages)", queue)});
  }
  queued_bytes_ += request.command.size();
  written_since_upkeep_ = true;
  enqueue(std::move(request), std::move(reply));
}

void Leadership::propose(Command command) {
  if (!std::exchange(proposing_, true)) enqueue(std::move(command), nullptr, /*own=*/true);
}

void Leadership::take(const OutboxBatch& batch, Callback ended) {
  const PartitionId source = batch.source;
  if (context_.disk_saturated() || !shipping_.insert(source).second) return;
  enqueue(batch, [this, source, ended = std::move(ended)](const wire::ResponseBody&) {
    shipping_.erase(source);
    ended();
  });
}

void Leadership::revise(std::uint64_t revision, const Bytes& command) {
  if (revision <= revised_ || revision <= shell_.machine().revision()) return;
  revised_ = revision;
  enqueue(InternalCommand{command}, nullptr);
}

void Leadership::revise(const wire::ReceiptLimits& limits) {
  if (limits.revision <= std::max(receipts_revised_, shell_.receipts().limits().revision)) return;
  receipts_revised_ = limits.revision;
  enqueue(limits, nullptr);
}

void Leadership::revise(Relayout layout) {
  if (layout.version <= std::max(layout_revised_, shell_.layout_of(shell_.outbox().latest() + 1)))
    return;
  layout_revised_ = layout.version;
  enqueue(layout, nullptr);
}

void Leadership::maintain(bool at_tick) {
  if (!established_ || shell_.ownership().frozen || applied_ < upkeep_end_) return;
  const table::Table& table = shell_.table();
  const std::size_t before = queued_.size();
  if (table.flushes() && table.sizes() != context_.table_sizes)
    enqueue(context_.table_sizes, nullptr);
  // Past the node's share for memtables, those above their part of it go to the disk.
  const Usage& usage = context_.usage;
  if (at_tick && table.flushes() && usage.tables.unflushed > context_.unflushed_bytes &&
      table.unflushed_bytes() > usage.tables.unflushed / usage.replicas / 2) {
    enqueue(Upkeep::flush, nullptr);
  }
  // Work that can wait goes at full speed only while no client writes.
  const bool leisure = at_tick || !written_since_upkeep_;
  const std::uint64_t steps = std::clamp<std::uint64_t>(
      table.steps_owed(), leisure && table.merging() ? 1 : 0, context_.caps.merge_steps_at_once);
  for (std::uint64_t step = 0; step < steps; ++step) enqueue(Upkeep::merge, nullptr);
  if (shell_.machine().has_chore()) enqueue(Upkeep::chore, nullptr);
  if (queued_.size() == before) return;
  upkeep_end_ = log_.last() + queued_.size();
  written_since_upkeep_ = false;
}

void Leadership::on_answer(NodeId follower, const LeadAnswer& answer) {
  proof_.on_answer(follower, answer);
  answer_queries();
}

std::optional<Error> Leadership::keep_alive(LeaseOwnerId lease_owner, SessionId session) {
  if (liveness_.keep_alive(lease_owner, session, shell_.machine())) return std::nullopt;
  return Error{ErrorCode::overloaded,
               "the partition has as many consumers as it can keep track of"};
}

void Leadership::on_disconnect(SessionId session) {
  std::vector<LeaseOwnerId> gone = liveness_.disconnect(session);
  if (gone.empty()) return;
  std::erase_if(parked_, [&gone](const Read& read) {
    if (!read.query.lease_owner || !std::ranges::binary_search(gone, *read.query.lease_owner))
      return false;
    read.reply(Error{ErrorCode::unavailable, "the connection was given up"});
    return true;
  });
  // If this entry is lost, the next liveness check finds the same lease owners.
  enqueue(Release{std::move(gone)}, nullptr);
}

void Leadership::enqueue(Command command, Reply reply, bool own) {
  queued_.push_back({std::move(command), std::move(reply), own});
  submit_.request();
}

void Leadership::submit() {
  WEIR_ASSERT(!queued_.empty() || queued_bytes_ == 0);
  if (queued_.empty() && (proving_.empty() || proving_.back().proof != LogIndex())) return;
  if (!group_.accepts_entries()) return refuse_unsubmitted(NodeId());
  if (queued_.empty()) {
    context_.tracer.probe(Probe::query_proven_without_entry);
    await_proof(log_.last(), proof_.ask());
    return answer_queries();
  }
  const MonotonicTime now = context_.now();
  const WallTime wall = context_.environment.clock.wall();
  std::vector<Bytes> payloads;
  payloads.reserve(queued_.size());
  LogIndex index = log_.last();
  // A leader's own entries stay in its log, in the order of submission.
  WEIR_ASSERT(submitted_.empty() || submitted_.back().index <= index);
  for (Proposal& proposal : std::exchange(queued_, {})) {
    submitted_.push_back({++index, std::move(proposal.reply), proposal.own, proof_.asked()});
    payloads.push_back(seal_entry(
        {now - std::exchange(last_stamp_, now), wall, std::move(proposal.command), kEntryVersion}));
  }
  queued_bytes_ = 0;
  await_proof(log_.last() + 1, LeadRound());
  group_.submit(std::move(payloads));
  // Each proposal has the index under which its reply waits.
  WEIR_ASSERT(log_.last() == index);
  on_submitted_();
}

void Leadership::await_proof(LogIndex entry, LeadRound round) {
  for (auto read = proving_.rbegin(); read != proving_.rend() && read->proof == LogIndex();
       ++read) {
    read->proof = entry;
    read->round = round;
  }
}

void Leadership::refuse_unsubmitted(NodeId leader) {
  queued_bytes_ = 0;
  for (const Proposal& proposal : std::exchange(queued_, {})) {
    if (proposal.reply) proposal.reply(wire::NotLeader{leader});
    if (proposal.own) proposing_ = false;
  }
  revised_ = receipts_revised_ = 0;
  upkeep_end_ = std::min(upkeep_end_, log_.last());
  for (; !proving_.empty() && proving_.back().proof == LogIndex(); proving_.pop_back()) {
    proving_.back().reply(wire::NotLeader{leader});
  }
}

void Leadership::on_applied(LogIndex index, std::optional<wire::ResponseBody> answer) {
  // Entries are applied once and in order, so no submitted entry is ever skipped.
  WEIR_ASSERT(index > applied_);
  WEIR_ASSERT(submitted_.empty() || submitted_.front().index >= index);
  applied_ = index;
  if (submitted_.empty() || submitted_.front().index != index) return;
  const Submitted done = std::move(submitted_.front());
  submitted_.pop_front();
  established_ = true;
  proof_.prove(done.round);
  WEIR_ASSERT(!done.own || proposing_);
  if (done.own) proposing_ = false;
  if (shell_.ownership().frozen) revised_ = receipts_revised_ = 0;  // A frozen shell ignores these.
  if (done.reply) done.reply(answer ? std::move(*answer) : wire::Answer{});
}

void Leadership::query(wire::Query request, Reply reply, bool stuck) {
  const Duration wait = std::clamp(request.wait, Duration(), wire::kMaxWait);
  Read read{std::move(request), std::move(reply), context_.now() + wait};
  Readiness readiness = readiness_of(read);
  // A new leader may have yet to apply a deletion that the last one has acknowledged.
  if (readiness == Readiness::settled && !established_ && !stuck) readiness = Readiness::current;
  const bool waits = readiness != Readiness::settled && readiness != Readiness::offered;
  const bool parks = readiness == Readiness::empty && wait > Duration();
  if (waits && (parks ? parked_.size() : proving_.size()) >= context_.caps.open_queries) {
    return read.reply(Error{
        ErrorCode::overloaded,
        fmt::format("the partition has {} open queries, its limit", context_.caps.open_queries)});
  }
  consider(std::move(read), readiness, /*proven=*/false);
}

Readiness Leadership::readiness_of(const Read& read) const {
  if (std::holds_alternative<wire::KeepAlive>(read.query.body)) {
    return context_.now() < read.wait_until ? Readiness::empty : Readiness::settled;
  }
  if (const auto* await = std::get_if<wire::AwaitShipping>(&read.query.body)) {
    const wire::Shipping shipping = shell_.shipping_of(await->record);
    if (shipping.done) return Readiness::settled;
    if (await->briefly && !shipping.behind.empty()) return Readiness::current;
    return shipping.full_queue.empty() ? Readiness::empty : Readiness::current;
  }
  const auto* bytes = std::get_if<Bytes>(&read.query.body);
  return bytes != nullptr ? shell_.machine().readiness(*bytes) : Readiness::current;
}

bool Leadership::stays_parked(const Read& read, Readiness readiness) const {
  return readiness == Readiness::empty && context_.now() < read.wait_until;
}

void Leadership::consider(Read read, Readiness readiness, bool proven) {
  WEIR_ASSERT(!proven || (read.proof != LogIndex() && read.proof <= applied_));
  if (const auto moved = shell_.fence(read.query.route)) {
    context_.tracer.probe(Probe::query_fenced);
    return read.reply(*moved);
  }
  if (stays_parked(read, readiness)) return parked_.push_back(std::move(read));
  if (readiness == Readiness::settled || readiness == Readiness::offered || proven) {
    return answer(read);
  }
  read.proof = LogIndex();
  proving_.push_back(std::move(read));
  submit_.request();
  // The answer must not come from a time so old that something would have expired since.
  constexpr int kLagsInAWindow = 8;
  const Duration lag = wire::retry_window(shell_.receipts().limits().window) / kLagsInAWindow;
  if (queued_.empty() &&
      (readiness == Readiness::timed || machine_is_due() || context_.now() - last_stamp_ > lag)) {
    enqueue(Tick{}, nullptr);
  }
}

void Leadership::answer(const Read& read) const {
  shell_.query(read.query, [reply = read.reply, time = shell_.time()](Result<Bytes> body) {
    body ? reply(wire::Answer{std::move(*body), time}) : reply(body.error());
  });
}

void Leadership::answer_queries(bool offer_to_all) {
  // Only one waiting query is offered the work. Its client takes the work with a write, and
  // applying that write wakes the next query.
  bool offered = false;
  const auto first_woken = std::ranges::find_if_not(parked_, [this](const Read& read) {
    const Readiness readiness = read.empty_at == applied_ ? Readiness::empty : readiness_of(read);
    return stays_parked(read, readiness) && !shell_.fence(read.query.route);
  });
  for (auto read = parked_.begin(); read != first_woken; ++read) read->empty_at = applied_;
  std::vector<Read> woken(std::make_move_iterator(first_woken),
                          std::make_move_iterator(parked_.end()));
  parked_.erase(first_woken, parked_.end());
  for (Read& read : woken) {
    Readiness readiness = readiness_of(read);
    if (readiness == Readiness::offered && !offer_to_all && std::exchange(offered, true))
      readiness = Readiness::empty;
    consider(std::move(read), readiness, /*proven=*/false);
  }
  while (!proving_.empty() && proving_.front().proof != LogIndex() &&
         proving_.front().proof <= applied_ && proving_.front().round <= proof_.proven()) {
    Read read = std::move(proving_.front());
    proving_.pop_front();
    const Readiness readiness = readiness_of(read);
    consider(std::move(read), readiness, /*proven=*/true);
  }
}

bool Leadership::machine_is_due() const {
  const std::optional<PartitionTime> due = shell_.machine().next_due();
  if (!due || shell_.ownership().frozen) return false;
  // The time since a leader's last entry is lost with it, so a long wait is logged in steps.
  const Duration wait = *due - shell_.time();
  const Duration step =
      std::clamp<Duration>(wait / 8, std::chrono::milliseconds(500), std::chrono::seconds(10));
  return context_.now() - last_stamp_ >= std::min(wait, step);
}

void Leadership::tick() {
  // The client that got the last offer may be gone, so every waiting query gets one.
  answer_queries(/*offer_to_all=*/true);
  if (established_ && !shell_.ownership().frozen) {
    std::vector<LeaseOwnerId> absent = liveness_.absentees(shell_.machine(), context_.now());
    context_.tracer.probe(Probe::absent_holder_released, !absent.empty());
    if (!absent.empty()) enqueue(Release{std::move(absent)}, nullptr);
  }
  // A round's messages may be lost. An entry is sent until it arrives, or the leader steps down.
  const bool unanswered = proof_.proven() < std::exchange(asked_at_tick_, proof_.asked());
  if (!queued_.empty() || !submitted_.empty()) return;
  const std::optional<Duration> idle = shell_.receipts().longest_idle();
  const bool expiry_due = idle && !shell_.ownership().frozen &&
                          context_.now() - last_stamp_ > std::max(*idle, kIdleTickInterval);
  if (unanswered || expiry_due || machine_is_due() || !established_) enqueue(Tick{}, nullptr);
}

void Leadership::resign(NodeId successor) {
  refuse_unsubmitted(successor);
  for (const Submitted& open : submitted_) {
    if (!open.reply) continue;
    context_.tracer.probe(Probe::proposal_outcome_unknown);
    open.reply(Error{ErrorCode::unknown_outcome, "the partition's leader has changed"});
  }
  context_.tracer.probe(Probe::query_lost_its_leader, !proving_.empty());
  for (const Read& read : proving_) read.reply(wire::NotLeader{successor});
  for (const Read& read : parked_) read.reply(wire::NotLeader{successor});
}

}  // namespace weir::partition
