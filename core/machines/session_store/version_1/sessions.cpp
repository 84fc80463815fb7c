// The steps that a session store takes, and the life of its sessions.

#include <algorithm>

#include "core/base/assert.h"
#include "core/machines/session_store/version_1/store.h"

namespace weir::session_store::version_1 {
namespace {

using wire::SessionStoreStatus;

constexpr std::uint64_t kMaxSessionsBytes = std::uint64_t{256} << 20U;
constexpr std::size_t kMaxFiltersInASession = 4096;
constexpr std::size_t kMaxQueuesInASession = 16;
// Roughly what each takes in memory.
constexpr std::uint64_t kSessionBytes = 512;
constexpr std::uint64_t kHeldPacketBytes = 96;

std::uint64_t filter_bytes(const std::string& filter) {
  constexpr std::size_t kLevelBytes = 128;
  return 3 * filter.size() +
         kLevelBytes * static_cast<std::size_t>(3 + std::ranges::count(filter, '/'));
}

std::map<std::string, wire::Terms> queues_of(const Store::Session& session) {
  std::map<std::string, wire::Terms> queues;
  for (auto each = session.filters.lower_bound(std::string(wire::kQueuePrefix));
       each != session.filters.end() && each->first.starts_with(wire::kQueuePrefix); ++each) {
    queues.insert(*each);
  }
  return queues;
}

}  // namespace

std::optional<PartitionTime> Store::Session::due() const {
  if (attached() || (will.empty() && expiry_seconds == wire::kForever)) return std::nullopt;
  return left + std::chrono::seconds(will.empty() ? expiry_seconds
                                                  : std::min(will_delay_seconds, expiry_seconds));
}

void Store::count_in(Entry entry) {
  const Session& session = entry->second;
  clients_[session.client] = entry;
  if (session.attached()) connections_[session.connection] = entry;
  if (const auto due = session.due()) due_.emplace(*due, entry->first);
  bytes_ += kSessionBytes + session.client.size() + session.user.size() + session.will.size() +
            kHeldPacketBytes * session.held.size();
  for (const auto& [filter, terms] : session.filters) {
    bytes_ += filter_bytes(filter);
    subscriptions_.set(filter, entry->first, terms);
  }
  items_ += session.backlog.size();
  for (const auto& [serial, item] : session.backlog) spool_.hold(item.offset);
}

void Store::greet(LeaseOwnerId lease_owner) {
  const auto [found, added] = state_.front_ends.try_emplace(lease_owner);
  if (added) found->second.began = ++state_.version;
  found->second.ends.reset();
}

void Store::take(const wire::Greet& step, Encoder& result) {
  greet(step.lease_owner);
  result(SessionStoreStatus::done);
}

void Store::take(const wire::Attach& step, Encoder& result) {
  if (connections_.contains(step.connection)) return result(SessionStoreStatus::ousted);
  const auto known = clients_.find(step.client);
  const std::uint64_t needed =
      step.will.size() + (known == clients_.end() ? kSessionBytes + step.client.size() : 0);
  if (needed > 0 && bytes_ + needed > kMaxSessionsBytes) return result(SessionStoreStatus::full);
  greet(step.lease_owner);

  std::optional<Entry> entry;
  if (known != clients_.end()) entry = known->second;
  if (entry && (*entry)->second.attached()) {
    notify((*entry)->second, wire::SessionStoreNotice::Kind::taken_over);
    unhook(*entry);
    if (!expire(*entry)) entry.reset();
  }
  // Another user must not get what was kept under this one's rights.
  if (entry && (step.clean || (*entry)->second.user != step.user)) {
    end(*std::exchange(entry, std::nullopt));
  }
  const bool resumed = entry.has_value();
  if (!resumed) {
    entry = state_.sessions.emplace(++state_.version, Session{step.client, step.user}).first;
    count_in(*entry);
  }
  Session& session = (*entry)->second;
  if (const auto due = session.due()) due_.erase({*due, (*entry)->first});
  // A session has one connection at a time.
  WEIR_ASSERT(!session.attached());
  session.expiry_seconds = step.expiry_seconds;
  session.connection = step.connection;
  session.lease_owner = step.lease_owner;
  session.will_delay_seconds = step.will_delay_seconds;
  set_will(session, step.will);
  connections_[step.connection] = *entry;
  result(SessionStoreStatus::done,
         Attached{resumed, ++state_.version, session.sent, queues_of(session)});
}

void Store::take(const wire::Detach& step, Encoder& result) {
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
  const Entry entry = found->second;
  Session& session = entry->second;
  if (!step.keep_will) set_will(session, Bytes());
  session.expiry_seconds = step.expiry_seconds.value_or(session.expiry_seconds);
  const wire::Serial sent = std::clamp(step.sent, session.sent, session.next);
  unhook(entry);
  session.sent = sent;
  expire(entry);
}

void Store::unhook(Entry entry) {
  Session& session = entry->second;
  WEIR_ASSERT(session.attached());
  // Only the front end knows how much it has sent, so assume the whole backlog.
  pass(session, session.next);
  connections_.erase(std::exchange(session.connection, {}));
  session.left = state_.now;
}

bool Store::expire(Entry entry) {
  // Only a session whose client is away has anything due.
  WEIR_ASSERT(entry != state_.sessions.end() && !entry->second.attached());
  for (const Session& session = entry->second; const auto due = session.due();) {
    if (*due > state_.now) {
      due_.emplace(*due, entry->first);
      break;
    }
    if (session.will.empty()) {
      end(entry);
      return false;
    }
    due_.erase({*due, entry->first});
    publish_will(entry);
  }
  return true;
}

void Store::end(Entry entry) {
  Session& session = entry->second;
  if (const auto due = session.due()) due_.erase({*due, entry->first});
  // `connections_` must not be left pointing at the session.
  WEIR_ASSERT(!session.attached());
  while (!session.filters.empty()) remove_filter(entry, session.filters.begin()->first);
  if (!session.will.empty()) publish_will(entry);
  while (!session.backlog.empty()) dequeue(session, session.backlog.begin());
  bytes_ -= kSessionBytes + session.client.size() + session.user.size() +
            kHeldPacketBytes * session.held.size();
  clients_.erase(session.client);
  overflowed_.erase(entry->first);
  state_.sessions.erase(entry);
}

void Store::set_will(Session& session, const Bytes& will) {
  WEIR_ASSERT(bytes_ >= session.will.size());
  bytes_ = bytes_ - session.will.size() + will.size();
  // A copy, or its whole command would stay in memory.
  session.will = Bytes::copy_of(will.view());
}

void Store::publish_will(Entry entry) {
  // Publishing takes the will from its session, so a will goes out once.
  WEIR_ASSERT(!entry->second.will.empty());
  const Bytes& will = state_.wills[++state_.version] = std::exchange(entry->second.will, {});
  wire::Publication publication = decode<wire::Publication>(will).value();
  if (publish(publication, entry->first) != SessionStoreStatus::full) return;
  // The retained messages are at their limit, and there is no client to refuse. So the will goes
  // out without being retained.
  publication.retain = false;
  publish(publication, entry->first);
}

void Store::take(const wire::WillsCarried& step, Encoder& result) {
  while (!state_.wills.empty() && state_.wills.begin()->first <= step.last) {
    bytes_ -= state_.wills.extract(state_.wills.begin()).mapped().size();
  }
  result(SessionStoreStatus::done);
}

void Store::take(Entry entry, const wire::AddFilter& step, Encoder& result) {
  Session& session = entry->second;
  const bool added = !session.filters.contains(step.filter);
  if (added) {
    if (session.filters.size() >= kMaxFiltersInASession ||
        bytes_ + filter_bytes(step.filter) > kMaxSessionsBytes ||
        (step.filter.starts_with(wire::kQueuePrefix) &&
         queues_of(session).size() >= kMaxQueuesInASession)) {
      return result(SessionStoreStatus::full);
    }
    bytes_ += filter_bytes(step.filter);
  }
  session.filters[step.filter] = step.terms;
  subscriptions_.set(step.filter, entry->first, step.terms);
  const bool wanted = step.retained == wire::SendRetained::always ||
                      (step.retained == wire::SendRetained::if_new && added);
  if (wanted && wire::topic_filter_of(step.filter) == step.filter) {
    send_retained(entry, step.filter, step.terms);
  }
  result(SessionStoreStatus::done);
}

void Store::remove_filter(Entry entry, const std::string& filter) {
  bytes_ -= filter_bytes(filter);
  if (subscriptions_.remove(filter, entry->first)) state_.turns.erase(filter);
  // Last, as `filter` may be that very key.
  entry->second.filters.erase(entry->second.filters.find(filter));
}

void Store::take(Entry entry, const wire::RemoveFilter& step, Encoder& result) {
  if (!entry->second.filters.contains(step.filter)) return result(SessionStoreStatus::nothing);
  remove_filter(entry, step.filter);
  result(SessionStoreStatus::done);
}

void Store::take(Entry entry, const wire::Forfeit& step, Encoder& result) {
  std::vector<std::string> filters;
  for (const SubscriptionIndex::SubscriberSet* subscribers : subscriptions_.match(step.topic)) {
    if (subscribers->shared && subscribers->members.contains(entry->first))
      filters.push_back(subscribers->filter);
  }
  for (const std::string& filter : filters) remove_filter(entry, filter);
  result(SessionStoreStatus::done);
}

void Store::take(Entry entry, const wire::Relay& step, Encoder& result) {
  if (step.packet == 0) return result(publish(step.publication, entry->first));
  Session& session = entry->second;
  SessionStoreStatus status = SessionStoreStatus::done;
  if (session.held.contains(step.packet)) {
  } else {
    status = bytes_ + kHeldPacketBytes > kMaxSessionsBytes
                 ? SessionStoreStatus::full
                 : publish(step.publication, entry->first);
    if (status == SessionStoreStatus::full) return result(status);
    session.held[step.packet] = ++state_.version;
    session.held_numbers.insert(session.held_numbers.end(), state_.version);
    bytes_ += kHeldPacketBytes;
  }
  // Each held packet has a number of its own, and the lowest is the session's floor.
  WEIR_ASSERT(session.held.size() == session.held_numbers.size());
  result(status, wire::Hold{session.held.at(step.packet), *session.held_numbers.begin()});
}

void Store::take(Entry entry, const wire::FreePacket& step, Encoder& result) {
  const auto held = entry->second.held.extract(step.packet);
  if (!held) return result(SessionStoreStatus::nothing);
  entry->second.held_numbers.erase(held.mapped());
  WEIR_ASSERT(bytes_ >= kHeldPacketBytes);
  bytes_ -= kHeldPacketBytes;
  result(SessionStoreStatus::done);
}

void Store::take(Entry entry, const wire::Advance& step, Encoder& result) {
  Session& session = entry->second;
  // The step may let the window of serials move on.
  if (!session.backlog.empty() &&
      session.next - session.backlog.begin()->first > wire::kSerialWindow) {
    notify(session, wire::SessionStoreNotice::Kind::messages);
  }
  const auto item = session.backlog.find(step.serial);
  if (step.stage == wire::Advance::Stage::sent) {
    pass(session, std::clamp(step.serial + 1, session.sent, session.next));
  } else if (item == session.backlog.end()) {
    return result(SessionStoreStatus::nothing);
  } else if (step.stage == wire::Advance::Stage::received) {
    item->second.received = true;
  } else {
    dequeue(session, item);
  }
  result(SessionStoreStatus::done);
}

}  // namespace weir::session_store::version_1
