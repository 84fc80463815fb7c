// A session store's work that no client waits for in a step: what time brings about, the pages of
// retained messages, and moving sessions to the table and out of it. Each chore does a little of
// one kind, and the kinds take turns.

#include <algorithm>

#include "core/base/assert.h"
#include "core/machines/session_store/session_store.h"

namespace weir::session_store {
namespace {

constexpr std::size_t kSessionsInAChore = 256;
constexpr std::size_t kRowsInAChore = 2048;
/// Expiry waits for the remains of this many sessions to be cleared.
constexpr std::size_t kMostRemains = 1024;

constexpr std::size_t kScansInAChore = 64;

/// The next page of one of `scans` that share a chore.
table::Range range_of(const Scan& scan, std::size_t scans, const table::Sizes& sizes) {
  return {key_of(Part::retained, literal_prefix(scan.filter)), scan.cursor,
          kRowsInAChore / (scans + 1), sizes.memtable_bytes / scans + 1, /*with_values=*/false};
}

}  // namespace

std::optional<PartitionTime> SessionStore::away_timers_due() const {
  const std::optional<PartitionTime> left = away_timers_.earliest();
  const Duration expiry = state_.rules.retention;
  return left && expiry != Duration() ? std::optional(*left + expiry) : std::nullopt;
}

std::optional<PartitionTime> SessionStore::next_due() const {
  std::optional<PartitionTime> first;
  const auto consider = [&first](std::optional<PartitionTime> time) {
    if (time && (!first || time < first)) first = time;
  };
  if (!due_.empty()) consider(due_.begin()->first);
  consider(due_timers_.earliest());
  consider(away_timers_due());
  for (const auto& [lease_owner, front_end] : state_.front_ends) consider(front_end.ends);
  return first;
}

std::size_t SessionStore::idle_at_hand() const {
  return filter_bytes_ > kMaxFilterBytes / 8 ? 0 : table_.sizes().senders;
}

bool SessionStore::is_due(Chore chore, PartitionTime now) const {
  const auto passed = [now](std::optional<PartitionTime> time) { return time && *time <= now; };
  switch (chore) {
    case Chore::lose_front_end:
      return std::ranges::any_of(state_.front_ends,
                                 [&](const auto& each) { return passed(each.second.ends); });
    case Chore::read_due_timers:
      return state_.expiring.empty() && passed(due_timers_.earliest());
    case Chore::read_away_timers:
      return state_.expiring.empty() && passed(away_timers_due());
    case Chore::take_expiring:
      return !state_.expiring.empty() && state_.remains.size() < kMostRemains;
    case Chore::expire:
      return !due_.empty() && passed(due_.begin()->first);
    case Chore::scan:
      return !scanning_.empty();
    case Chore::fan_out:
      return !state_.postponed.empty();
    case Chore::give_back:
      return !owing_.empty();
    case Chore::clear_remains:
      return !state_.remains.empty();
    case Chore::put_away:
      return idle_.size() > idle_at_hand();
  }
  return false;
}

std::optional<SessionStore::Chore> SessionStore::next_chore(PartitionTime now) const {
  constexpr unsigned kKinds = static_cast<unsigned>(Chore::put_away) + 1;
  for (unsigned turn = 1; turn <= kKinds; ++turn) {
    const auto chore = static_cast<Chore>((state_.last_chore + turn) % kKinds);
    if (is_due(chore, now)) return chore;
  }
  return std::nullopt;
}

std::vector<SessionNumber> SessionStore::next_to_expire(PartitionTime now) const {
  std::vector<SessionNumber> numbers;
  for (const auto& [due, number] : due_) {
    if (due > now || numbers.size() == kSessionsInAChore) break;
    numbers.push_back(number);
  }
  return numbers;
}

std::vector<SessionNumber> SessionStore::next_to_put_away() const {
  // A quarter more than the surplus, so that each session that leaves does not cost a chore.
  const std::size_t surplus = idle_.size() - idle_at_hand() * 3 / 4;
  std::vector<SessionNumber> numbers;
  std::size_t rows = 0;
  for (const auto& [left, number] : idle_) {
    if (numbers.size() == std::min(surplus, kSessionsInAChore) || rows >= kRowsInAChore) break;
    numbers.push_back(number);
    const Session& session = state_.sessions.at(number);
    rows += session.filters.size() + session.places.size();
  }
  return numbers;
}

std::vector<std::vector<wire::Serial>> SessionStore::next_to_clear() const {
  std::vector<std::vector<wire::Serial>> all;
  std::size_t rows = 0;
  for (const Remains& remains : state_.remains) {
    if (rows >= kRowsInAChore) break;
    std::vector<wire::Serial>& serials = all.emplace_back();
    const Backlog& backlog = remains.backlog;
    for (wire::Serial serial = backlog.first; serial < backlog.end() && rows < kRowsInAChore;
         serial = backlog.past_gaps(serial + 1)) {
      if (!backlog.holds(serial)) continue;
      serials.push_back(serial);
      ++rows;
    }
    rows += 1 + remains.places.size();
  }
  return all;
}

std::vector<SessionNumber> SessionStore::next_to_scan() const {
  std::vector<SessionNumber> numbers;
  auto next = scanning_.upper_bound(state_.last_scanned);
  while (numbers.size() < std::min(scanning_.size(), kScansInAChore)) {
    if (next == scanning_.end()) next = scanning_.begin();
    numbers.push_back(*next++);
  }
  return numbers;
}

std::vector<SessionNumber> SessionStore::next_to_give_back() const {
  std::vector<SessionNumber> numbers;
  std::size_t rows = 0;
  for (auto next = owing_.begin(); next != owing_.end() && rows < kRowsInAChore; ++next) {
    numbers.push_back(*next);
    rows += 1 + state_.sessions.at(*next).backlog.loans.size();
  }
  return numbers;
}

void SessionStore::fetch_chore() {
  const std::optional<Chore> chore = next_chore(state_.now);
  if (chore == Chore::read_due_timers) due_timers_.fetch();
  if (chore == Chore::read_away_timers) away_timers_.fetch();
  if (chore == Chore::scan) {
    const std::vector<SessionNumber> numbers = next_to_scan();
    std::vector<table::Range> ranges;
    ranges.reserve(numbers.size());
    for (const SessionNumber number : numbers) {
      const Scan& scan = state_.sessions.at(number).backlog.scans.front();
      ranges.push_back(range_of(scan, numbers.size(), table_.sizes()));
    }
    table_.fetch_listings(ranges);
  }
  if (chore == Chore::fan_out) fetch_postponed();
  if (chore == Chore::give_back) {
    for (const SessionNumber number : next_to_give_back()) {
      for (const auto& [serial, loan] : state_.sessions.at(number).backlog.loans) {
        fetch_item(item_key(loan.group, loan.serial));
      }
    }
  }
  if (chore == Chore::take_expiring) {
    for (const std::string& key : state_.expiring) {
      if (!key.starts_with(key_of(Part::session))) {
        table_.reader().find(key);
      } else if (const auto session = find_row<Session>(table_.reader(), key)) {
        table_.reader().find(key_of(Part::tally, session->number.value));
      }
    }
  }
  if (chore == Chore::expire) {
    for (const SessionNumber number : next_to_expire(state_.now))
      fetch_will(state_.sessions.at(number).will);
  }
  if (chore == Chore::clear_remains) {
    auto remains = state_.remains.begin();
    for (const std::vector<wire::Serial>& serials : next_to_clear()) {
      for (const wire::Serial serial : serials)
        fetch_item(remains->backlog.key_of(remains->number, serial));
      stored_filters_.fetch(remains++->places, {});
    }
  }
  if (chore == Chore::put_away) {
    for (const SessionNumber number : next_to_put_away()) {
      const Session& session = state_.sessions.at(number);
      stored_filters_.fetch(session.places, session.filters);
    }
  }
}

void SessionStore::do_chore() {
  const std::optional<Chore> chore = next_chore(time_before_);
  if (!chore) return;
  state_.last_chore = static_cast<std::uint8_t>(*chore);
  const std::size_t shapes = state_.shapes.size();
  switch (*chore) {
    case Chore::lose_front_end:
      lose_front_ends(time_before_);
      break;
    case Chore::read_due_timers:
      due_timers_.take(state_.now, state_.expiring);
      break;
    case Chore::read_away_timers:
      away_timers_.take(state_.now - state_.rules.retention, state_.expiring);
      break;
    case Chore::take_expiring:
      take_expiring();
      break;
    case Chore::expire:
      for (const SessionNumber number : next_to_expire(time_before_))
        expire(state_.sessions.at(number));
      break;
    case Chore::scan:
      scan();
      break;
    case Chore::fan_out:
      fan_out_postponed();
      break;
    case Chore::give_back:
      for (const SessionNumber number : next_to_give_back())
        settle_loans(state_.sessions.at(number));
      break;
    case Chore::clear_remains:
      clear_remains();
      break;
    case Chore::put_away:
      for (const SessionNumber number : next_to_put_away()) put_away(state_.sessions.at(number));
      break;
  }
  if (state_.shapes.size() < shapes) {
    for (auto& [number, session] : state_.sessions) {
      if (std::exchange(session.pinned, false)) index_away(session);
    }
  }
  settle();
}

void SessionStore::lose_front_ends(PartitionTime now) {
  std::erase_if(state_.front_ends, [&](const auto& each) {
    if (each.second.ends.value_or(PartitionTime::max()) > now) return false;
    std::vector<Session*> orphans;
    for (const auto& [connection, session] : connections_) {
      if (session->lease_owner == each.first) orphans.push_back(session);
    }
    tracer_.probe(Probe::mqtt_front_end_lost, !orphans.empty());
    for (Session* session : orphans) unhook(*session);
    return true;
  });
}

void SessionStore::scan() {
  const std::vector<table::Listing> pages = table_.take_listings();
  auto page = pages.begin();
  for (const SessionNumber number : next_to_scan()) {
    state_.last_scanned = number;
    fill_scan(state_.sessions.at(number), *page++);
  }
}

void SessionStore::take_expiring() {
  for (const std::string& key : std::exchange(state_.expiring, {})) {
    // A session that is at hand is among `due_`.
    if (key.starts_with(key_of(Part::session))) {
      recall(key);
    } else if (const auto kept = find_row<Retained>(table_.reader(), key);
               kept && kept->due && *kept->due <= state_.now) {
      retain(std::string_view(key).substr(kPartBytes), Bytes(), std::nullopt);
    }
  }
}

void SessionStore::clear_remains() {
  const std::vector<std::vector<wire::Serial>> all = next_to_clear();
  for (std::size_t i = 0; i < all.size(); ++i) {
    Remains& remains = state_.remains[i];
    Backlog& backlog = remains.backlog;
    for (const wire::Serial serial : all[i]) {
      const std::string key = backlog.key_of(remains.number, serial);
      if (const auto loan = backlog.loans.find(serial);
          loan != backlog.loans.end() && may_repeat(loan->second)) {
        give_back(backlog, serial);
        continue;
      }
      ++state_.counts.dropped_with_session;
      erase_item(key);
      backlog.finish(serial);
    }
    stored_filters_.update(remains.number, remains.places, {});
  }
  const auto end = state_.remains.begin() + std::ssize(all);
  state_.remains.erase(std::remove_if(state_.remains.begin(), end,
                                      [](const Remains& each) { return each.backlog.empty(); }),
                       end);
}

void SessionStore::put_away(Session& session) {
  // Only so much of the id as tells an operator who it is.
  constexpr std::size_t kClientBytesInATally = 64;
  if (!stored_filters_.has_room_for(session.filters)) {
    idle_.erase({session.left, session.number});
    session.pinned = true;
    return;
  }
  stored_filters_.update(session.number, session.places, session.filters);
  session.has_rows = true;
  const std::string key = session.key();
  table_.put(key, encode_string(session));
  table_.put(key_of(Part::tally, session.number.value),
             encode_string(StoredTally{session.backlog.tally,
                                       session.client.substr(0, kClientBytesInATally)}));
  if (const auto due = session.due(Duration())) due_timers_.set(*due, key);
  if (session.default_expiry) away_timers_.set(session.left, key);
  drop(session);
}

}  // namespace weir::session_store
