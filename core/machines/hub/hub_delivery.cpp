// How a hub fills its sessions' backlogs, and keeps them within bounds.

#include <fmt/core.h>

#include <algorithm>

#include "core/machines/hub/hub.h"
#include "core/wire/protocol.h"

namespace weir::hub {
namespace {

using wire::Qos;

/// All backlogs together may hold as much as this many full ones.
constexpr std::uint64_t kFullBacklogs = 4;

}  // namespace

wire::HubStatus Hub::publish(const wire::Publication& publication, SessionNumber origin) {
  if (!publication.retain && audience_.empty()) return wire::HubStatus::done;
  wire::HubRecord record{publication.message};
  if (publication.expiry_seconds) {
    record.expires = state_.now + std::chrono::seconds(*publication.expiry_seconds);
  }
  if (publication.retain) {
    if (const auto old = retained_.table().find(record.message.topic);
        old != retained_.table().end()) {
      spooled_.erase(&old->second);
    }
    if (!retained_.keep(record, publication.qos)) return wire::HubStatus::full;
  }
  deliver(record, publication.qos, publication.retain, origin);
  return wire::HubStatus::done;
}

void Hub::deliver(const wire::HubRecord& record, Qos qos, bool retain, SessionNumber origin) {
  const std::vector<const Audience::Circle*>& circles = audience_.match(record.message.topic);
  std::optional<Offset> offset;
  // Gives one copy for subscriptions of one session.
  const auto give = [&](const Recipient* first, const Recipient* last) {
    wire::BacklogItem item;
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
  for (const Audience::Circle* circle : circles) {
    if (circle->shared) {
      const Recipient member = take_turn(*circle);
      give(&member, &member + 1);
      continue;
    }
    for (const auto& [session, terms] : circle->members) {
      if (!terms.no_local || session != origin) recipients_.push_back({session, terms});
    }
  }
  if (circles.size() > 1) {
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

Hub::Recipient Hub::take_turn(const Audience::Circle& circle) {
  const auto& members = circle.members;
  const auto present = [this](const auto& member) {
    return state_.sessions.at(member.first).attached();
  };
  SessionNumber& last = state_.turns[circle.filter];
  const auto next = members.upper_bound(last);
  auto chosen = std::find_if(next, members.end(), present);
  if (chosen == members.end()) {
    chosen = std::find_if(members.begin(), next, present);
    // With everybody away, the next in turn finds it on its return.
    if (chosen == members.end()) chosen = members.begin();
  }
  last = chosen->first;
  return {chosen->first, chosen->second};
}

void Hub::send_retained(Entry entry, std::string_view filter, const wire::Terms& terms) {
  for (const Retained::Kept* kept : retained_.matching(filter)) {
    const Qos qos = std::min(kept->qos, terms.qos);
    if (!has_room(entry, qos)) continue;
    const auto [stored, added] = spooled_.try_emplace(kept);
    if (added) stored->second = spool_.add(kept->record.view());
    wire::BacklogItem item{stored->second, qos, /*retain=*/true};
    if (terms.identifier != 0) item.identifiers.push_back(terms.identifier);
    enqueue(entry->second, std::move(item));
  }
}

bool Hub::has_room(Entry entry, Qos qos) {
  const Session& session = entry->second;
  if (qos == Qos::at_most_once && !session.attached()) return false;
  // Once one message is left out, no later one may be delivered.
  if (doomed_.contains(entry->first)) return false;
  if (session.backlog.size() < state_.rules.max_messages) return true;
  if (qos != Qos::at_most_once) doomed_.insert(entry->first);
  return false;
}

void Hub::enqueue(Session& session, wire::BacklogItem item) {
  spool_.hold(item.offset);
  ++items_;
  session.backlog.emplace_hint(session.backlog.end(), session.next, std::move(item));
  ++session.next;
  if (session.attached()) notify(session, wire::HubNotice::Kind::messages);
}

void Hub::pass(Session& session, wire::Serial end) {
  for (auto each = session.backlog.lower_bound(session.sent);
       each != session.backlog.end() && each->first < end;) {
    if (each->second.qos != Qos::at_most_once) {
      ++each;
      continue;
    }
    spool_.release(each->second.offset);
    --items_;
    each = session.backlog.erase(each);
  }
  session.sent = end;
}

void Hub::notify(const Session& session, wire::HubNotice::Kind kind) {
  FrontEnd& front_end = state_.front_ends.at(session.holder);
  wire::HubVersion& latest = front_end.latest[session.connection];
  if (latest > version_before_ && kind == wire::HubNotice::Kind::messages) return;
  front_end.notices.erase(std::exchange(latest, ++state_.version));
  front_end.notices[latest] = {session.connection, kind};
}

std::optional<SessionNumber> Hub::greediest() const {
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

void Hub::settle() {
  spooled_.clear();
  for (;;) {
    spool_.flush();
    const std::optional<SessionNumber> number = doomed_.empty() ? greediest() : *doomed_.begin();
    if (!number) return;
    const auto entry = state_.sessions.find(*number);
    tracer_.notice(
        trace::Level::warning,
        fmt::format("the MQTT session of {:?} has ended: {} messages were waiting for it",
                    entry->second.client.substr(0, wire::kMaxNameBytes),
                    entry->second.backlog.size()));
    if (entry->second.attached()) {
      notify(entry->second, wire::HubNotice::Kind::overflowed);
      unhook(entry);
    }
    end(entry);
  }
}

}  // namespace weir::hub
