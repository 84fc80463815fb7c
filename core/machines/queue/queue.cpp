#include "core/machines/queue/queue.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace weir::queue {
namespace {

using Segment = stream::MessageLog::Segment;

/// Dropping a segment costs a checkpoint, so the open one stays until it holds 1/16 of a full one.
constexpr std::uint64_t kOpenSegmentFraction = 16;

/// The messages at the first few of these offsets, as far as the batches have them.
std::vector<wire::Batch> single_out(const std::vector<wire::Batch>& batches,
                                    const std::vector<Offset>& offsets) {
  std::vector<wire::Batch> all;
  for (const wire::Batch& batch : batches) {
    const std::string_view run = batch.messages.view();
    Offset offset = batch.first;
    for (std::size_t at = 0, end = 0; at < run.size() && offset <= offsets.back();
         at = end, ++offset) {
      end = wire::end_of_message(run, at);
      if (offset == offsets[all.size()]) {
        all.push_back({offset, 1, batch.timestamp, batch.messages.slice(at, end - at)});
      }
    }
  }
  return all;
}

}  // namespace

Queue::Queue(Saved saved, storage::FileSet& files, table::Table& table, trace::Tracer tracer)
    : Store(std::move(saved.store), files, tracer),
      table_(table),
      caps_(files.volume().caps()),
      ledger_(std::move(saved.ledger), rules(), table.sizes(), log(), tracer),
      kept_(std::move(saved.kept)),
      keys_from_(saved.keys_from) {
  for (const auto& [offset, straggler] : kept_) kept_bytes_ += straggler.bytes;
}

Result<void> Queue::admit(const Bytes& command, std::size_t max_message_bytes) const {
  if (!wire::from_consumer(command)) return stream::check_run(command, max_message_bytes);
  bool known = true;
  std::size_t steps = 0;
  std::uint64_t weight = 0;
  const bool decoded =
      wire::for_each_step<wire::QueueStep>(command, [&](const wire::QueueStep& step) {
        const auto* verdict = std::get_if<wire::Verdict>(&step);
        known = known && (verdict == nullptr || verdict->kind <= wire::Verdict::Kind::give_back);
        ++steps;
        weight += wire::weight_of(step);
      });
  if (!decoded || !known) return fail(ErrorCode::protocol, "this node does not know that command");
  if (steps <= wire::kMaxStepsInACommand && weight <= wire::kMaxPrefetch) return {};
  return fail(ErrorCode::too_large,
              fmt::format("a command is over the limit of {} steps, or of {} leases",
                          wire::kMaxStepsInACommand, wire::kMaxPrefetch));
}

Result<std::string> Queue::apply(const Bytes& command, WallTime stamp) {
  if (wire::from_consumer(command)) return work(command);
  return publish(command, stamp);
}

Result<std::string> Queue::apply_whole(const Bytes& run, WallTime stamp) {
  if (wire::from_consumer(run) || room() == 0) return apply(run, stamp);
  return encode_string(store(run, stamp));
}

std::uint64_t Queue::room() const {
  if (rules().max_messages == 0 || rules().when_full == WhenFull::drop_oldest) {
    return std::numeric_limits<std::uint64_t>::max();
  }
  return rules().max_messages - std::min(rules().max_messages, ledger_.size());
}

Result<std::string> Queue::publish(const Bytes& run, WallTime stamp) {
  const std::uint64_t free = room();
  if (free == 0) {
    return fail(ErrorCode::overloaded,
                fmt::format("the queue '{}' is full: its limit is {} messages (max-messages)",
                            log().state().label, rules().max_messages));
  }
  std::size_t end = 0;
  for (std::uint64_t taken = 0; taken < free && end < run.size(); ++taken) {
    end = wire::end_of_message(run.view(), end);
  }
  std::string result = encode_string(store(run.slice(0, end), stamp));
  tracer().probe(Probe::full_queue_took_part, end < run.size());
  if (end < run.size()) Encoder{result}(free);
  return result;
}

Offset Queue::store(const Bytes& run, WallTime stamp) {
  const Offset first = log().append(run, stamp, now());
  if (rules().ordered) note_keys(first, run);
  enforce();
  return first;
}

std::string Queue::work(const Bytes& command) {
  std::string results;
  Encoder result(results);
  const auto take = Overloaded{
      [&](const wire::Lease& lease) {
        result(ledger_.lease(lease, now(), kept_.empty() ? 0 : kept_bytes_ / kept_.size()));
      },
      [&](const wire::Verdict& verdict) { result(ledger_.judge(verdict, now())); },
      [&](const wire::Leave& leave) { ledger_.release(leave); },
      [&](const wire::Purge&) { result(ledger_.purge()); },
      [&](const wire::Redrive&) { result(ledger_.redrive()); }};
  wire::for_each_step<wire::QueueStep>(
      command, [&take](const wire::QueueStep& step) { std::visit(take, step); });
  reclaim();
  return results;
}

void Queue::enforce() {
  ledger_.expire(now());
  if (rules().max_messages != 0 && rules().when_full == WhenFull::drop_oldest) {
    ledger_.drop_down_to(rules().max_messages);
  }
  reclaim();
}

void Queue::reclaim() {
  for (auto [offset, last] : ledger_.take_departed()) {
    forget_kept(offset, last);
    while (offset <= last) {
      const auto found = std::ranges::upper_bound(log().segments(), offset, {}, &Segment::end);
      if (found == log().segments().end() || found->first > last) break;
      offset = found->end;
      if (!young(*found) && !ledger_.holds(found->first, found->end)) log().drop(found->first);
    }
  }
}

bool Queue::young(const Segment& segment) const {
  return segment.end == log().next() &&
         segment.bytes < log().state().segment_bytes / kOpenSegmentFraction;
}

partition::Readiness Queue::readiness(const Bytes& query) const {
  using partition::Readiness;
  const std::optional<wire::QueueQuery> decoded = decode<wire::QueueQuery>(query);
  if (!decoded) return Readiness::settled;
  if (const auto* await = std::get_if<wire::Await>(&*decoded)) {
    if (ledger_.clogged()) return Readiness::current;
    return ledger_.available_to(await->lease_owner, await->prefetch) > 0 ? Readiness::offered
                                                                         : Readiness::empty;
  }
  const auto* pick = std::get_if<wire::Pick>(&*decoded);
  const bool known =
      pick != nullptr && !pick->offsets.empty() && pick->offsets.front() < log().next();
  return known ? Readiness::settled : Readiness::current;
}

void Queue::query(const Bytes& query, Completion<Bytes> done) {
  std::optional<wire::QueueQuery> decoded = decode<wire::QueueQuery>(query);
  if (!decoded) return done(fail(ErrorCode::protocol, "the query cannot be decoded"));
  std::visit(
      Overloaded{
          [&](const wire::Await& await) {
            if (ledger_.clogged()) {
              return done(fail(
                  ErrorCode::too_large,
                  fmt::format("the queue '{0}' has {1} parked or delayed messages, its limit, and "
                              "delivers no more; bind a stream to '$dead/{0}', or purge it",
                              log().state().label, ledger_.max_rows())));
            }
            done(encode(ledger_.available_to(await.lease_owner, await.prefetch) > 0));
          },
          [&](wire::Pick& request) {
            pick(std::move(request.offsets),
                 [done](const Result<std::vector<wire::Batch>>& picked) {
                   picked ? done(encode(*picked)) : done(fail(picked.error()));
                 });
          },
          [&](const wire::Peek& peek) {
            const std::uint32_t count = std::min(peek.count, wire::kMaxPrefetch);
            done(encode(peek.parked ? ledger_.peek_parked(count) : ledger_.peek_waiting(count)));
          },
          [&](const wire::GetCounts&) { done(encode(ledger_.counts())); }},
      *decoded);
}

void Queue::pick(std::vector<Offset> offsets, Completion<std::vector<wire::Batch>> done) const {
  const Segment* segment = offsets.empty() ? nullptr : log().find(offsets.front());
  if (segment == nullptr) return pick_kept(offsets, done);
  // One read also serves the offsets that follow in the same segment.
  std::size_t served = 1;
  while (served < offsets.size() && offsets[served] > offsets[served - 1] &&
         offsets[served] < segment->end) {
    ++served;
  }
  offsets.resize(served);
  const std::uint64_t average = segment->bytes / (segment->end - segment->first) + 1;
  const std::uint64_t bytes =
      std::min<std::uint64_t>(2 * average * (offsets.back() - offsets.front()), caps_.pick_bytes);
  const Offset first = offsets.front();
  log().read(*segment, first, bytes,
             [offsets = std::move(offsets),
              done = std::move(done)](const Result<std::vector<wire::Batch>>& batches) {
               batches ? done(single_out(*batches, offsets)) : done(fail(batches.error()));
             });
}

}  // namespace weir::queue
