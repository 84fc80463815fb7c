// How a session store fills its sessions' backlogs, and keeps them within bounds.

#include <algorithm>

#include "core/base/assert.h"
#include "core/machines/session_store/version_1/store.h"
#include "core/wire/protocol.h"

namespace weir::session_store::version_1 {
namespace {

using wire::Qos;

/// All backlogs together may hold as much as this many full ones.
constexpr std::uint64_t kFullBacklogs = 4;

}  // namespace

wire::SessionStoreStatus Store::publish(const wire::Publication& publication,
                                        SessionNumber origin) {
  if (!publication.retain && subscriptions_.empty()) return wire::SessionStoreStatus::done;
  Record record{publication.message};
  if (publication.expiry_seconds) {
    record.expires = state_.now + std::chrono::seconds(*publication.expiry_seconds);
  }
  if (publication.retain) {
    if (const auto old = retained_.table().find(record.message.topic);
        old != retained_.table().end()) {
      spooled_.erase(&old->second);
    }
    if (!retained_.keep(record, publication.qos)) return wire::SessionStoreStatus::full;
  }
  deliver(record, publication.qos, publication.retain, origin);
  return wire::SessionStoreStatus::done;
}

void Store::deliver(const Record& record, Qos qos, bool retain, SessionNumber origin) {
  const std::vector<const SubscriptionIndex::SubscriberSet*>& subscriber_sets =
      subscriptions_.match(record.message.topic);
  std::optional<Offset> offset;
  // Gives one copy for subscriptions of one session.
  const auto give = [&](const Recipient* first, const Recipient* last) {
    BacklogItem item;
    for (const Recipient* each = first; each != last; ++each) {
      item.qos = std::max(item.qos, std::min(qos, each->terms.qos));
      item.retain = item.retain || (retain && each->terms.retain_as_published);
      if (each->terms.identifier != 0) item.identifiers.push_back(each->terms.identifier);
    }
    const auto entry = state_.sessions.find(first->session);
    if (!has_room(entry, item.qos)) return;
    if (!offset) offset = spool_.add(encode_string(record));
    item.offset = *offset;
    enqueue(entry->second, std::move(item));
  };
  recipients_.clear();
  for (const SubscriptionIndex::SubscriberSet* subscribers : subscriber_sets) {
    if (subscribers->shared) {
      const Recipient member = take_turn(*subscribers);
      give(&member, &member + 1);
      continue;
    }
    for (const auto& [session, terms] : subscribers->members) {
      if (!terms.no_local || session != origin) recipients_.push_back({session, terms});
    }
  }
  if (subscriber_sets.size() > 1) {
    std::ranges::sort(recipients_, {}, [](const Recipient& each) {
      return std::pair(each.session, each.terms.identifier);
    });
  }
  const Recipient* const end = recipients_.data() + recipients_.size();
  for (const Recipient* first = recipients_.data(); first != end;) {
    const Recipient* last = first + 1;
    while (last != end && last->session == first->session) ++last;
    give(std::exchange(first, last), last);
  }
}

Store::Recipient Store::take_turn(const SubscriptionIndex::SubscriberSet& subscribers) {
  const auto& members = subscribers.members;
  // The index drops a filter with its last session.
  WEIR_ASSERT(!members.empty());
  const auto present = [this](const auto& member) {
    return state_.sessions.at(member.first).attached();
  };
  SessionNumber& last = state_.turns[subscribers.filter];
  const auto next = members.upper_bound(last);
  auto chosen = std::find_if(next, members.end(), present);
  if (chosen == members.end()) {
    chosen = std::find_if(members.begin(), next, present);
    // If every member is away, the message waits in the backlog of the next in turn.
    if (chosen == members.end()) chosen = members.begin();
  }
  last = chosen->first;
  return {chosen->first, chosen->second};
}

void Store::send_retained(Entry entry, std::string_view filter, const wire::Terms& terms) {
  for (const Retained::Kept* kept : retained_.matching(filter)) {
    const Qos qos = std::min(kept->qos, terms.qos);
    if (!has_room(entry, qos)) continue;
    const auto [stored, added] = spooled_.try_emplace(kept);
    if (added) stored->second = spool_.add(kept->record.view());
    BacklogItem item{stored->second, qos, /*retain=*/true};
    if (terms.identifier != 0) item.identifiers.push_back(terms.identifier);
    enqueue(entry->second, std::move(item));
  }
}

bool Store::has_room(Entry entry, Qos qos) {
  const Session& session = entry->second;
  if (qos == Qos::at_most_once && !session.attached()) return false;
  // Once one message is left out, no later one may be delivered.
  if (overflowed_.contains(entry->first)) return false;
  if (session.backlog.size() < state_.rules.max_messages) return true;
  if (qos != Qos::at_most_once) overflowed_.insert(entry->first);
  return false;
}

void Store::enqueue(Session& session, BacklogItem item) {
  // Serials only grow, so a resent message keeps its packet id.
  WEIR_ASSERT(session.backlog.empty() || session.backlog.rbegin()->first < session.next);
  spool_.hold(item.offset);
  ++items_;
  session.backlog.emplace_hint(session.backlog.end(), session.next, std::move(item));
  ++session.next;
  if (session.attached()) notify(session, wire::SessionStoreNotice::Kind::messages);
}

Store::Backlog::iterator Store::dequeue(Session& session, Backlog::iterator item) {
  spool_.release(item->second.offset);
  WEIR_ASSERT(items_ > 0);
  --items_;
  return session.backlog.erase(item);
}

void Store::pass(Session& session, wire::Serial end) {
  WEIR_ASSERT(session.sent <= end && end <= session.next);
  for (auto each = session.backlog.lower_bound(session.sent);
       each != session.backlog.end() && each->first < end;) {
    each = each->second.qos == Qos::at_most_once ? dequeue(session, each) : std::next(each);
  }
  session.sent = end;
}

void Store::notify(const Session& session, wire::SessionStoreNotice::Kind kind) {
  WEIR_ASSERT(session.attached());
  LeaseOwner& front_end = state_.front_ends.at(session.lease_owner);
  wire::SessionStoreVersion& latest = front_end.latest[session.connection];
  if (latest > version_before_ && kind == wire::SessionStoreNotice::Kind::messages) return;
  front_end.notices.erase(std::exchange(latest, ++state_.version));
  front_end.notices[latest] = {session.connection, kind};
}

std::optional<SessionNumber> Store::greediest() const {
  const bool crowded = items_ / kFullBacklogs > state_.rules.max_messages;
  if (items_ == 0 || (!crowded && spool_.log().bytes() <= state_.rules.max_bytes)) {
    return std::nullopt;
  }
  // The longest backlog takes the most memory, and the oldest keeps the most files.
  const auto greed = [&](const auto& each) -> std::uint64_t {
    const auto& backlog = each.second.backlog;
    if (crowded || backlog.empty()) return backlog.size();
    return spool_.log().next() - backlog.begin()->second.offset;
  };
  return std::ranges::max_element(state_.sessions, {}, greed)->first;
}

void Store::settle() {
  spooled_.clear();
  for (;;) {
    spool_.flush();
    const std::optional<SessionNumber> number =
        overflowed_.empty() ? greediest() : *overflowed_.begin();
    if (!number) return;
    const auto entry = state_.sessions.find(*number);
    WEIR_ASSERT(entry != state_.sessions.end());
    if (entry->second.attached()) {
      notify(entry->second, wire::SessionStoreNotice::Kind::expelled);
      unhook(entry);
    }
    end(entry);
  }
}

}  // namespace weir::session_store::version_1
