#include "core/machines/queue/ledger.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "core/base/assert.h"

// Why each message of a queue has one worker at a time, and leaves the queue once.
//
//   fresh --> leased --+--> gone, when acknowledged
//               ^      +--> parked --> gone, as a dead letter
//               |      +--> delayed --+
//               |      v              |
//               +--- ready <----------+
//
// Messages from `fresh` on have never been delivered. Below `fresh`, a message is in the queue
// exactly while it has a row, and the row is in one phase. A purge or a full queue may also remove
// messages. The indexes and the digest are derived from the rows, and every change of a row goes
// through `unindex` and `index`.
//
// In an ordered queue a message gets its row before its first delivery. The row is blocked while
// another of its key is ready, leased or delayed, and the oldest blocked one takes over from that.
//
// Each lease gives the row a number that the row has never had, and the worker's ticket carries
// that number. A verdict counts only while the numbers are equal, so a slow worker cannot
// acknowledge or extend another worker's delivery.

namespace weir::queue {
namespace {

constexpr Duration kLongestDelay = std::chrono::hours(24 * 365);

std::uint64_t hash_of(Offset offset, const Ledger::Row& row) {
  std::uint64_t running = mix(offset.value, static_cast<std::uint64_t>(row.phase));
  running = mix(mix(running, row.number()), row.lease_owner.value);
  return mix(running, static_cast<std::uint64_t>(row.due.time_since_epoch().count()));
}

}  // namespace

Ledger::Ledger(State state, const wire::Rules& rules, const table::Sizes& sizes,
               const stream::MessageLog& log, trace::Tracer tracer)
    : state_(std::move(state)), rules_(rules), sizes_(sizes), log_(log), tracer_(tracer) {
  for (const auto& [offset, row] : state_.rows) index(offset, row);
}

void Ledger::index(Offset offset, const Row& row) {
  sum_ += hash_of(offset, row);
  if (row.phase == Phase::blocked) {
    busy_.insert(busy_.end(), offset);
    blocked_.emplace(row.key, offset);
    return;
  }
  if (row.key != KeyHash() && row.phase != Phase::parked) active_keys_.insert(row.key);
  if (row.phase == Phase::ready) ready_.insert(offset);
  if (row.phase == Phase::ready || row.phase == Phase::parked) return;
  busy_.insert(busy_.end(), offset);
  due_.emplace_hint(due_.end(), row.due, offset);
  if (row.phase != Phase::leased) return;
  held_[row.lease_owner].insert(offset);
  ++leased_;
}

void Ledger::unindex(Offset offset, const Row& row) {
  sum_ -= hash_of(offset, row);
  ready_.erase(offset);
  busy_.erase(offset);
  due_.erase({row.due, offset});
  if (row.phase == Phase::blocked) {
    blocked_.erase({row.key, offset});
  } else if (row.phase != Phase::parked) {
    active_keys_.erase(row.key);
  }
  if (row.phase != Phase::leased) return;
  const auto held = held_.find(row.lease_owner);
  // Every leased row is listed under its lease owner.
  WEIR_ASSERT(held != held_.end() && leased_ > 0);
  held->second.erase(offset);
  if (held->second.empty()) held_.erase(held);
  --leased_;
}

void Ledger::change(Entry entry, Row row) {
  WEIR_ASSERT(entry != state_.rows.end());
  // A parked message only ever leaves, which keeps its dead letter's number fixed.
  WEIR_ASSERT(entry->second.phase != Phase::parked);
  unindex(entry->first, std::exchange(entry->second, row));
  index(entry->first, row);
  if (row.phase == Phase::parked) pass_turn(row.key);
}

void Ledger::pass_turn(KeyHash key) {
  const auto next = blocked_.lower_bound({key, Offset()});
  if (next == blocked_.end() || next->first != key || active_keys_.contains(key)) return;
  const auto entry = state_.rows.find(next->second);
  change(entry, entry->second.in(Phase::ready));
}

void Ledger::line_up(Offset first, const std::vector<KeyHash>& keys) {
  WEIR_ASSERT(rules_.ordered && first + keys.size() <= log_.next());
  for (; state_.fresh < first + keys.size(); ++state_.fresh) {
    const KeyHash key = state_.fresh < first ? KeyHash() : keys[state_.fresh - first];
    const Row row{.phase = phase_behind(key), .key = key};
    state_.rows.emplace_hint(state_.rows.end(), state_.fresh, row);
    index(state_.fresh, row);
  }
}

void Ledger::remove(Entry entry) {
  WEIR_ASSERT(entry != state_.rows.end());
  const Offset offset = entry->first;
  unindex(offset, entry->second);
  const KeyHash key = entry->second.key;
  state_.rows.erase(entry);
  pass_turn(key);
  if (departed_.empty() || departed_.back().second + 1 != offset) {
    departed_.emplace_back(offset, offset);
  }
  departed_.back().second = offset;
}

void Ledger::skip_fresh(std::uint64_t count) {
  // The cursor never passes the end of the log.
  WEIR_ASSERT(count <= fresh_count());
  if (count > 0) departed_.emplace_back(state_.fresh, state_.fresh + count - 1);
  state_.fresh = state_.fresh + count;
}

std::uint64_t Ledger::available_to(LeaseOwnerId lease_owner, std::uint32_t prefetch) const {
  const auto held = held_.find(lease_owner);
  const std::uint64_t holding =
      held == held_.end() || lease_owner == wire::kNobody ? 0 : held->second.size();
  const std::uint64_t most = std::min(prefetch, wire::kMaxPrefetch);
  return std::min(most - std::min(most, holding), ready_.size() + leasable_fresh());
}

std::vector<wire::Ticket> Ledger::peek(std::uint64_t count, Offset from) const {
  std::vector<wire::Ticket> tickets;
  for (auto ready = ready_.lower_bound(from); ready != ready_.end() && tickets.size() < count;
       ++ready) {
    tickets.emplace_back(*ready, state_.rows.at(*ready).number());
  }
  for (Offset offset = state_.fresh; offset < log_.next() && tickets.size() < count; ++offset) {
    tickets.emplace_back(offset, 0);
  }
  return tickets;
}

std::vector<wire::Ticket> Ledger::peek_waiting(std::uint64_t count) const {
  std::vector<wire::Ticket> tickets = peek(count);
  std::uint64_t left = std::min<std::uint64_t>(count, blocked_.size());
  for (auto next = busy_.begin(); left > 0; ++next) {
    const Row& row = state_.rows.at(*next);
    if (row.phase != Phase::blocked) continue;
    tickets.emplace_back(*next, row.number());
    --left;
  }
  std::ranges::sort(tickets);
  tickets.resize(std::min<std::uint64_t>(count, tickets.size()));
  return tickets;
}

std::vector<wire::Ticket> Ledger::peek_parked(std::uint64_t count) const {
  std::vector<wire::Ticket> tickets;
  for (const Offset offset : state_.parked | std::views::take(static_cast<std::ptrdiff_t>(count)))
    tickets.emplace_back(offset, state_.rows.at(offset).number());
  return tickets;
}

std::vector<wire::Ticket> Ledger::lease(const wire::Lease& request, PartitionTime now,
                                        std::uint64_t straggler_bytes) {
  const bool none_beyond =
      ready_.lower_bound(request.from) == ready_.end() && leasable_fresh() == 0;
  std::vector<wire::Ticket> tickets = peek(
      std::min<std::uint64_t>(request.count, available_to(request.lease_owner, request.prefetch)),
      none_beyond ? Offset() : request.from);
  // `peek` may also return fresh messages that there is no room to give a row.
  std::erase_if(tickets, [end = state_.fresh + leasable_fresh()](const wire::Ticket& ticket) {
    return ticket.first >= end;
  });
  std::size_t taken = 0;
  for (std::uint64_t bytes = 0; taken < tickets.size() && bytes < sizes_.lease_bytes; ++taken) {
    const stream::MessageLog::Segment* segment = log_.find(tickets[taken].first);
    bytes +=
        segment != nullptr ? segment->bytes / (segment->end - segment->first) : straggler_bytes;
  }
  tracer_.probe(Probe::cap_delayed_work,
                taken < tickets.size() || (!rules_.ordered && fresh_count() > leasable_fresh()));
  tickets.resize(taken);
  for (wire::Ticket& ticket : tickets) {
    const Offset offset = ticket.first;
    const auto before = wire::DeliveryCounts::of(ticket);
    Row row{Phase::leased, before.tries + 1, request.lease_owner, now + rules_.ack_timeout,
            before.given_back};
    ticket.second = row.number();
    if (offset < state_.fresh) {
      const auto entry = state_.rows.find(offset);
      row.key = entry->second.key;
      change(entry, row);
    } else {
      // First deliveries go in order, so the cursor skips no message.
      WEIR_ASSERT(offset == state_.fresh);
      state_.rows.emplace_hint(state_.rows.end(), offset, row);
      index(offset, row);
      ++state_.fresh;
    }
  }
  return tickets;
}

wire::Standing Ledger::judge(const wire::Verdict& verdict, PartitionTime now) {
  const auto entry = state_.rows.find(verdict.ticket.first);
  if (entry == state_.rows.end()) return wire::Standing::gone;
  Row row = entry->second;
  if (row.number() != verdict.ticket.second) {
    tracer_.probe(Probe::superseded_verdict_refused);
    const bool just_given_back =
        wire::DeliveryCounts{row.deliveries + 1, row.given_back - 1}.number() ==
        verdict.ticket.second;
    return just_given_back ? wire::Standing::ended : wire::Standing::redelivered;
  }
  if (row.phase == Phase::parked) return wire::Standing::dead;
  if (row.phase == Phase::blocked) return wire::Standing::ended;
  if (verdict.kind == wire::Verdict::Kind::extend) {
    if (row.phase != Phase::leased) return wire::Standing::ended;
    row.due = now + rules_.ack_timeout;
    change(entry, row);
    return wire::Standing::accepted;
  }
  if (verdict.kind == wire::Verdict::Kind::give_back) {
    // A delayed message has been tried, so it cannot be given back. A row with no tries has no
    // delivery to give back: that ticket came from a peek.
    if (row.phase == Phase::delayed || row.deliveries == 0) return wire::Standing::ended;
    give_back(entry);
    return wire::Standing::accepted;
  }
  // Nobody else has had the message since, so a late verdict is accepted, which saves doing the
  // work again.
  tracer_.probe(Probe::late_verdict_accepted, row.phase != Phase::leased);
  if (verdict.kind == wire::Verdict::Kind::ack) {
    remove(entry);
    ++state_.left.acknowledged;
  } else if (verdict.delay > Duration()) {
    end_delivery(entry, now + std::min(verdict.delay, kLongestDelay));
  } else {
    end_delivery(entry, std::nullopt);
  }
  return wire::Standing::accepted;
}

void Ledger::end_delivery(Entry entry, std::optional<PartitionTime> ready_at) {
  const Row& row = entry->second;
  const std::uint32_t most = rules_.max_deliveries != 0 ? rules_.max_deliveries
                                                        : std::numeric_limits<std::uint32_t>::max();
  if (row.deliveries >= most) {
    tracer_.probe(Probe::message_parked);
    state_.parked.push_back(entry->first);
    return change(entry, row.in(Phase::parked));
  }
  change(entry, ready_at ? row.in(Phase::delayed, *ready_at) : row.in(Phase::ready));
}

void Ledger::give_back(Entry entry) {
  Row row = entry->second.in(Phase::ready);
  WEIR_ASSERT(row.deliveries > 0);
  --row.deliveries;
  ++row.given_back;
  change(entry, row);
}

void Ledger::release(const wire::Leave& leave) {
  const LeaseOwnerId lease_owner = leave.lease_owner;
  for (auto held = held_.find(lease_owner); held != held_.end(); held = held_.find(lease_owner)) {
    const auto entry = state_.rows.find(*held->second.begin());
    WEIR_ASSERT(entry->second.phase == Phase::leased && entry->second.lease_owner == lease_owner);
    const bool untouched = leave.seen && !leave.seen->contains(entry->first);
    untouched ? give_back(entry) : end_delivery(entry, std::nullopt);
  }
}

void Ledger::expire(PartitionTime now) {
  while (!due_.empty() && due_.begin()->first <= now) {
    const auto entry = state_.rows.find(due_.begin()->second);
    // A row that changes leaves no timer behind.
    WEIR_ASSERT(entry != state_.rows.end() && entry->second.due == due_.begin()->first);
    if (entry->second.phase == Phase::delayed) {
      change(entry, entry->second.in(Phase::ready));
    } else {
      tracer_.probe(Probe::lease_timed_out);
      end_delivery(entry, std::nullopt);
    }
  }
}

void Ledger::drop_down_to(std::uint64_t limit) {
  if (size() <= limit) return;
  state_.left.dropped += size() - limit;
  while (size() > limit && !(ready_.empty() && busy_.empty())) {
    const bool ready_is_older =
        busy_.empty() || (!ready_.empty() && *ready_.begin() < *busy_.begin());
    const auto oldest = state_.rows.find(*(ready_is_older ? ready_ : busy_).begin());
    // A full queue never drops a dead letter.
    WEIR_ASSERT(oldest->second.phase != Phase::parked);
    tracer_.probe(Probe::leased_message_dropped, oldest->second.phase == Phase::leased);
    remove(oldest);
  }
  skip_fresh(size() - limit);
}

std::uint64_t Ledger::purge() {
  const std::uint64_t count = state_.rows.size() - leased_ + fresh_count();
  for (auto next = state_.rows.begin(); next != state_.rows.end();) {
    if (const auto entry = next++; entry->second.phase != Phase::leased) remove(entry);
  }
  skip_fresh(fresh_count());
  state_.letters_gone = state_.letters_gone + state_.parked.size();
  state_.parked.clear();
  // A purge leaves exactly the messages that workers hold.
  WEIR_ASSERT(state_.rows.size() == leased_ && size() == leased_);
  state_.left.purged += count;
  return count;
}

std::uint64_t Ledger::redrive() {
  std::deque<Offset> parked = std::exchange(state_.parked, {});
  state_.letters_gone = state_.letters_gone + parked.size();
  std::ranges::sort(parked);
  for (const Offset offset : parked) {
    Row& row = state_.rows.at(offset);
    unindex(offset, row);
    row = row.in(phase_behind(row.key));
    // So no later delivery has the number of an earlier one.
    row.given_back += std::exchange(row.deliveries, 0);
    index(offset, row);
  }
  return parked.size();
}

void Ledger::bury(partition::RecordNumber last) {
  for (; state_.letters_gone < last && !state_.parked.empty(); state_.parked.pop_front()) {
    remove(state_.rows.find(state_.parked.front()));
    ++state_.letters_gone;
    ++state_.left.dead_lettered;
  }
}

bool Ledger::holds(Offset first, Offset end) const {
  const auto row = state_.rows.lower_bound(first);
  return end > state_.fresh || (row != state_.rows.end() && row->first < end);
}

std::uint64_t Ledger::size() const { return ready_.size() + busy_.size() + fresh_count(); }

QueueCounts Ledger::counts() const {
  WEIR_ASSERT(leased_ <= busy_.size());
  QueueCounts counts = state_.left;
  counts.ready = ready_.size() + blocked_.size() + fresh_count();
  counts.leased = leased_;
  counts.delayed = busy_.size() - leased_ - blocked_.size();
  counts.parked = state_.parked.size();
  return counts;
}

std::optional<PartitionTime> Ledger::next_due() const {
  return due_.empty() ? std::nullopt : std::optional(due_.begin()->first);
}

std::vector<LeaseOwnerId> Ledger::lease_owners() const {
  std::vector<LeaseOwnerId> all;
  all.reserve(held_.size());
  for (const auto& [lease_owner, offsets] : held_) {
    if (lease_owner != wire::kNobody) all.push_back(lease_owner);
  }
  return all;
}

Digest Ledger::digest() const {
  std::uint64_t running = sum_;
  for (const std::uint64_t part :
       {state_.fresh.value, state_.letters_gone.value, state_.left.acknowledged,
        state_.left.dead_lettered, state_.left.dropped, state_.left.purged}) {
    running = mix(running, part);
  }
  return Digest(running);
}

}  // namespace weir::queue
