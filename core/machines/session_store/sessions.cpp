// The steps that a session store takes, and the life of its sessions.

#include <fmt/core.h>

#include <algorithm>

#include "core/base/assert.h"
#include "core/machines/session_store/session_store.h"

namespace weir::session_store {
namespace {

using wire::SessionStoreStatus;

constexpr std::size_t kMaxFiltersInASession = 4096;
constexpr std::uint64_t kMaxFilterBytesInASession = std::uint64_t{16} << 20U;
constexpr std::size_t kMaxQueuesInASession = 16;

/// Whether the session is owed the retained messages of so many filters that it may add no more.
bool has_too_many_scans(const Session& session) {
  const Backlog& backlog = session.backlog;
  std::uint64_t bytes = 0;
  for (const Scan& scan : backlog.scans) bytes += scan.filter.size();
  for (const DeferredScan& scan : session.deferred) bytes += scan.filter.size();
  return backlog.scans.size() + backlog.gaps.size() + session.deferred.size() >=
             kMaxFiltersInASession ||
         bytes >= kMaxFilterBytesInASession / 4;
}

std::uint64_t hash_of_filter(const Filters::value_type& filter) {
  return hash(encode_string(filter.second), hash(filter.first));
}

bool is_shared(std::string_view filter) { return filter.starts_with(wire::kSharePrefix); }

std::size_t count_queues(const Filters& filters) {
  std::size_t count = 0;
  for (auto each = filters.lower_bound(std::string(wire::kQueuePrefix));
       each != filters.end() && each->first.starts_with(wire::kQueuePrefix); ++each) {
    ++count;
  }
  return count;
}

}  // namespace

std::optional<PartitionTime> Session::expires(Duration usual) const {
  if (expiry_seconds != wire::kForever) return left + std::chrono::seconds(expiry_seconds);
  return default_expiry && usual != Duration() ? std::optional(left + usual) : std::nullopt;
}

std::optional<PartitionTime> Session::due(Duration usual) const {
  if (will.empty()) return expires(usual);
  return std::min(left + std::chrono::seconds(will_delay_seconds),
                  expires(usual).value_or(PartitionTime::max()));
}

void SessionStore::fetch_will(const Bytes& will) {
  if (const auto publication = decode<wire::Publication>(will)) fetch_publication(*publication);
}

void SessionStore::fetch_session(const std::string& client, const std::string& user) {
  const std::string key = key_of(Part::session, name_of(client, user));
  // Also if it is at hand, since an earlier step may end it.
  const std::optional<Session> stored = find_row<Session>(table_.reader(), key);
  if (const auto at_hand = by_key_.find(key); at_hand != by_key_.end()) {
    fetch_will(at_hand->second->will);
  } else if (stored) {
    table_.reader().find(key_of(Part::tally, stored->number.value));
    fetch_will(stored->will);
  }
}

Session* SessionStore::recall(const std::string& key) {
  if (const auto at_hand = by_key_.find(key); at_hand != by_key_.end()) return at_hand->second;
  std::optional<Session> stored = find_row<Session>(table_.reader(), key);
  if (!stored) return nullptr;
  tracer_.probe(Probe::mqtt_session_recalled);
  const SessionNumber number = stored->number;
  Session& session = state_.sessions[number] = std::move(*stored);
  // A salvage may have lost the tally, or brought an older one back.
  if (const auto row = find_row<StoredTally>(table_.reader(), key_of(Part::tally, number.value));
      row && row->tally.next >= session.backlog.tally.next) {
    session.backlog.tally = row->tally;
  }
  if (const auto due = session.due(Duration())) due_timers_.cancel(*due, key);
  if (session.default_expiry) away_timers_.cancel(session.left, key);
  index(session);
  return &session;
}

void SessionStore::index(Session& session) {
  touch(session.number);
  by_key_[session.key()] = &session;
  session.attached() ? void(connections_[session.connection] = &session) : index_away(session);
  for (const auto& [filter, terms] : session.filters) {
    session.filter_bytes += filter_bytes(filter);
    if (!is_shared(filter)) subscriptions_.set(filter, session.number, terms);
  }
  filter_bytes_ += session.filter_bytes;
}

void SessionStore::drop(Session& session) {
  // `connections_` must not be left pointing at the session.
  WEIR_ASSERT(!session.attached());
  unindex_away(session);
  filter_bytes_ -= session.filter_bytes;
  for (const auto& [filter, terms] : session.filters) {
    if (!is_shared(filter)) subscriptions_.remove(filter, session.number);
  }
  by_key_.erase(session.key());
  scanning_.erase(session.number);
  owing_.erase(session.number);
  sum_ -= session.hashed;
  state_.sessions.erase(SessionNumber(session.number));
}

void SessionStore::index_away(const Session& session) {
  if (const auto due = session.due(state_.rules.retention)) due_.emplace(*due, session.number);
  if (!session.pinned && !session.owes_loans && session.deferred.empty()) {
    idle_.emplace(session.left, session.number);
  }
}

void SessionStore::unindex_away(const Session& session) {
  if (const auto due = session.due(state_.rules.retention)) due_.erase({*due, session.number});
  idle_.erase({session.left, session.number});
}

void SessionStore::greet(LeaseOwnerId lease_owner) {
  const auto [found, added] = state_.front_ends.try_emplace(lease_owner);
  if (added) found->second.began = ++state_.version;
  tracer_.probe(Probe::mqtt_front_end_returned, found->second.ends.has_value());
  found->second.ends.reset();
}

void SessionStore::notify(const Session& session, wire::SessionStoreNotice::Kind kind) {
  WEIR_ASSERT(session.attached());
  LeaseOwner& front_end = state_.front_ends.at(session.lease_owner);
  wire::SessionStoreVersion& latest = front_end.latest[session.connection];
  if (latest > version_before_ && kind == wire::SessionStoreNotice::Kind::messages) return;
  front_end.notices.erase(std::exchange(latest, ++state_.version));
  front_end.notices[latest] = {session.connection, kind};
}

void SessionStore::take(const wire::Greet& step, Encoder& result) {
  greet(step.lease_owner);
  result(SessionStoreStatus::done);
}

void SessionStore::take(const wire::Attach& step, Encoder& result) {
  if (connections_.contains(step.connection)) return result(SessionStoreStatus::ousted);
  greet(step.lease_owner);
  const std::string key = key_of(Part::session, name_of(step.client, step.user));
  Session* known = recall(key);
  if (known != nullptr && known->attached()) {
    tracer_.probe(Probe::mqtt_session_taken_over);
    notify(*known, wire::SessionStoreNotice::Kind::taken_over);
    unhook(*known);
  }
  // The chore for what is due may not have come yet.
  if (known != nullptr && !expire(*known)) known = nullptr;
  if (known != nullptr && step.clean) end(*std::exchange(known, nullptr));
  const bool resumed = known != nullptr;
  if (!resumed) {
    const SessionNumber number = ++state_.version;
    known = &(state_.sessions[number] = {number, step.client, step.user, hash(step.user)});
    ++state_.counts.sessions;
    index(*known);
  }
  Session& session = *known;
  // A session has one connection at a time.
  WEIR_ASSERT(!session.attached());
  touch(session.number);
  unindex_away(session);
  session.expiry_seconds = step.expiry_seconds;
  session.default_expiry = step.default_expiry;
  session.window = step.window;
  session.node = step.node;
  session.connection = step.connection;
  session.lease_owner = step.lease_owner;
  // A copy, or its whole command would stay in memory.
  session.will = Bytes::copy_of(step.will.view());
  session.will_delay_seconds = step.will_delay_seconds;
  session.pinned = session.owes_loans = false;
  connections_[step.connection] = &session;
  just_attached_.insert(step.connection);
  for_each_group(session, [&](SessionNumber group) {
    touch(group);
    state_.groups.at(group).present.insert(session.number);
  });
  wire::Attached attached{resumed, ++state_.version, session.backlog.sent, session.filters,
                          session.salt};
  if (resumed) state_.last_resumed = attached.version;
  if (const auto will = state_.wills.find(hash(key));
      will != state_.wills.end() && will->second.record > outbox_.shipped()) {
    attached.will = will->second;
  }
  result(SessionStoreStatus::done, attached);
}

void SessionStore::take(const wire::Detach& step, Encoder& result) {
  if (const auto found = state_.front_ends.find(step.lease_owner);
      found != state_.front_ends.end()) {
    LeaseOwner& front_end = found->second;
    if (const auto notice = front_end.latest.extract(step.connection)) {
      front_end.notices.erase(notice.mapped());
    }
  }
  result(SessionStoreStatus::done);
  const auto found = connections_.find(step.connection);
  if (found == connections_.end()) return;
  Session& session = *found->second;
  if (!step.keep_will) session.will = Bytes();
  session.expiry_seconds = step.expiry_seconds.value_or(session.expiry_seconds);
  unhook(session, step.sent);
  expire(session);
}

void SessionStore::take(const wire::Expel& step, Encoder& result) {
  Session* session = recall(key_of(Part::session, name_of(step.client, step.user)));
  if (session == nullptr ||
      (step.away_for && (session->attached() || state_.now - session->left < *step.away_for))) {
    return result(SessionStoreStatus::nothing);
  }
  result(SessionStoreStatus::done);
  if (session->attached()) {
    notify(*session, wire::SessionStoreNotice::Kind::expelled);
    unhook(*session);
  }
  if (expire(*session) && step.erase) end(*session);
}

void SessionStore::take(const wire::DropRetained& step, Encoder& result) {
  result(retain(step.topic, Bytes(), std::nullopt) ? SessionStoreStatus::done
                                                   : SessionStoreStatus::nothing);
}

void SessionStore::unhook(Session& session, std::optional<wire::Serial> sent) {
  WEIR_ASSERT(session.attached());
  touch(session.number);
  Backlog& backlog = session.backlog;
  backlog.sent =
      std::max(backlog.sent, std::min(sent.value_or(backlog.window_end()), backlog.window_end()));
  backlog.tally.owed_retained = backlog.first < backlog.retained_end;
  connections_.erase(std::exchange(session.connection, {}));
  session.left = state_.now;
  recall_loans(session);
  index_away(session);
}

bool SessionStore::expire(Session& session) {
  // Only a session whose client is away has anything due.
  WEIR_ASSERT(!session.attached());
  const Duration usual = state_.rules.retention;
  if (!session.will.empty() && session.due(usual) <= state_.now) {
    unindex_away(session);
    publish_will(session);
    index_away(session);
  }
  if (session.expires(usual).value_or(PartitionTime::max()) > state_.now) return true;
  if (session.expiry_seconds == wire::kForever) {
    const std::uint64_t expired = ++state_.counts.sessions_expired;
    notice(next_expiry_notice_, [&] {
      return fmt::format(
          "the MQTT session of {:?} has expired with {} messages waiting (session-expiry); {} "
          "sessions have so far",
          session.client.substr(0, wire::kMaxNameBytes), session.backlog.tally.size, expired);
    });
  }
  end(session);
  return false;
}

void SessionStore::end(Session& session) {
  unindex_away(session);
  while (!session.filters.empty()) remove_filter(session, session.filters.begin()->first);
  if (!session.will.empty()) publish_will(session);
  if (session.has_rows) {
    table_.erase(session.key());
    table_.erase(key_of(Part::tally, session.number.value));
  }
  Backlog& backlog = session.backlog;
  while (!backlog.scans.empty()) backlog.end_first_scan();
  if (!backlog.empty() || !session.places.empty()) {
    state_.remains.push_back({session.number, std::move(backlog), std::move(session.places)});
  }
  state_.counts.sessions -= std::min<std::uint64_t>(state_.counts.sessions, 1);
  drop(session);
}

void SessionStore::publish_will(Session& session) {
  tracer_.probe(Probe::mqtt_will_published);
  touch(session.number);
  // Publishing takes the will from its session, so a will goes out once.
  const Bytes will = std::exchange(session.will, {});
  const wire::Publication publication = decode<wire::Publication>(will).value();
  publish(publication, session.number);
  state_.wills[hash(session.key())] = {outbox_.emit(encode(publication.message), /*live=*/true),
                                       hash(publication.message.topic)};
}

void SessionStore::set_filter(Session& session, const std::string& filter,
                              const wire::Terms& terms) {
  touch(session.number);
  const auto [place, added] = session.filters.try_emplace(filter);
  if (added) {
    filter_bytes_ += filter_bytes(filter);
    session.filter_bytes += filter_bytes(filter);
  } else {
    session.filters_hash -= hash_of_filter(*place);
  }
  place->second = terms;
  session.filters_hash += hash_of_filter(*place);
  if (added) is_shared(filter) ? join(session, filter) : note_newcomer(session.number, filter);
  if (!is_shared(filter)) subscriptions_.set(filter, session.number, terms);
}

void SessionStore::remove_filter(Session& session, const std::string& filter) {
  touch(session.number);
  const auto place = session.filters.find(filter);
  filter_bytes_ -= filter_bytes(filter);
  session.filter_bytes -= filter_bytes(filter);
  session.filters_hash -= hash_of_filter(*place);
  is_shared(filter) ? leave(session, filter) : void(subscriptions_.remove(filter, session.number));
  // Last, as `filter` may be that very key.
  session.filters.erase(place);
}

void SessionStore::take(Session& session, const wire::AddFilter& step, Encoder& result) {
  const bool added = !session.filters.contains(step.filter);
  const bool full = session.filters.size() >= kMaxFiltersInASession ||
                    session.filter_bytes >= kMaxFilterBytesInASession ||
                    filter_bytes_ + filter_bytes(step.filter) > kMaxFilterBytes ||
                    (step.filter.starts_with(wire::kQueuePrefix) &&
                     count_queues(session.filters) >= kMaxQueuesInASession);
  if ((added && full) || has_too_many_scans(session)) {
    return result(SessionStoreStatus::full);
  }
  set_filter(session, step.filter, step.terms);
  const bool wanted = step.retained == wire::SendRetained::always ||
                      (step.retained == wire::SendRetained::if_new && added);
  if (wanted && wire::topic_filter_of(step.filter) == step.filter) {
    send_retained(session, step.filter, step.terms);
  }
  result(SessionStoreStatus::done);
}

void SessionStore::take(Session& session, const wire::RemoveFilter& step, Encoder& result) {
  if (!session.filters.contains(step.filter)) return result(SessionStoreStatus::nothing);
  remove_filter(session, step.filter);
  result(SessionStoreStatus::done);
}

void SessionStore::take(Session& session, const wire::Forfeit& step, Encoder& result) {
  std::vector<std::string> filters;
  for (const SubscriptionIndex::SubscriberSet* subscribers : subscriptions_.match(step.topic)) {
    if (subscribers->shared && session.filters.contains(subscribers->filter))
      filters.push_back(subscribers->filter);
  }
  for (const std::string& filter : filters) remove_filter(session, filter);
  result(SessionStoreStatus::done);
}

void SessionStore::take(Session& session, const wire::Relay& step, Encoder& result) {
  const bool repeat = session.held.contains(step.packet);
  tracer_.probe(Probe::mqtt_held_packet_repeated, repeat);
  result(repeat || publish(step.publication, session.number) ? SessionStoreStatus::done
                                                             : SessionStoreStatus::nothing);
  if (step.packet == 0) return;
  if (!repeat) {
    touch(session.number);
    session.held[step.packet] = ++state_.version;
    session.held_numbers.insert(session.held_numbers.end(), state_.version);
  }
  // Each held packet has a number of its own, and the lowest is the session's floor.
  WEIR_ASSERT(session.held.size() == session.held_numbers.size());
  result(wire::Hold{session.held.at(step.packet), *session.held_numbers.begin()});
}

void SessionStore::take(Session& session, const wire::FreePacket& step, Encoder& result) {
  const auto held = session.held.extract(step.packet);
  if (!held) return result(SessionStoreStatus::nothing);
  touch(session.number);
  session.held_numbers.erase(held.mapped());
  result(SessionStoreStatus::done);
}

void SessionStore::take(Session& session, const wire::Advance& step, Encoder& result) {
  using Stage = wire::Advance::Stage;
  Backlog& backlog = session.backlog;
  if (!backlog.holds(step.serial)) return result(SessionStoreStatus::nothing);
  touch(session.number);
  const wire::Serial window_end = backlog.window_end();
  if (step.stage == Stage::received) {
    backlog.received.insert(step.serial);
  } else if (step.stage == Stage::declined && backlog.loans.contains(step.serial)) {
    give_back(backlog, step.serial);
  } else if (step.stage != Stage::too_large || !pass_loan_on(session, step.serial)) {
    state_.counts.dropped_expired += step.stage == Stage::expired ? 1 : 0;
    erase_item(backlog.key_of(session.number, step.serial));
    backlog.finish(step.serial);
  }
  if (backlog.window_end() != window_end) notify(session, wire::SessionStoreNotice::Kind::messages);
  result(SessionStoreStatus::done);
}

}  // namespace weir::session_store
