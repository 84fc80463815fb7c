// How a session store of version 1 moves to the table. Its backlogs' payloads stay in the spool,
// whose segments go as their messages are finished.

#include <algorithm>
#include <utility>

#include "core/machines/session_store/session_store.h"

namespace weir::session_store {

void SessionStore::on_current_version() {
  const std::unique_ptr<version_1::Store> old = std::move(old_);
  const version_1::Store::State& before = old->state();
  spool_.emplace(old->log().state(), files_, tracer_);
  state_.version = before.version;
  state_.published = spool_->next();
  for (const auto& [id, front_end] : before.front_ends) {
    state_.front_ends[id] = {front_end.began, front_end.ends};
  }
  for (const auto& [number, session] : before.sessions) migrate(number, session);
  for (const auto& [topic, kept] : old->retained()) {
    retain(topic, migrate(kept.record, kept.qos), kept.expires);
  }
  for (const auto& [number, will] : before.wills) {
    if (const auto publication = decode<wire::Publication>(will)) {
      outbox_.emit(encode(publication->message), /*live=*/true);
    }
  }
  for (const stream::MessageLog::Segment& segment : old->log().segments()) {
    if (!state_.spooled.contains(segment.first)) spool_->drop(segment.first);
  }
  settle();
}

void SessionStore::migrate(SessionNumber number, const version_1::Store::Session& old) {
  Session& session = state_.sessions[number] = {.number = number,
                                                .client = old.client,
                                                .user = old.user,
                                                .expiry_seconds = old.expiry_seconds,
                                                .default_expiry = true,
                                                .connection = old.connection,
                                                .lease_owner = old.lease_owner,
                                                .will = old.will,
                                                .will_delay_seconds = old.will_delay_seconds,
                                                .left = old.left,
                                                .held = old.held,
                                                .held_numbers = old.held_numbers};
  ++state_.counts.sessions;
  index(session);
  for (const auto& [filter, terms] : old.filters) set_filter(session, filter, terms);
  Backlog& backlog = session.backlog;
  backlog.tally = {old.next, old.backlog.size()};
  backlog.first = old.backlog.empty() ? old.next : old.backlog.begin()->first;
  backlog.sent = old.sent;
  for (wire::Serial serial = backlog.first; serial < old.next; ++serial) {
    if (!old.backlog.contains(serial)) backlog.finished.insert(serial);
  }
  for (const auto& [serial, item] : old.backlog) {
    if (item.received) backlog.received.insert(serial);
    ++state_.spooled[spool_->find(item.offset)->first];
    put_item(number, serial, {item.qos, item.retain, item.identifiers, item.offset});
  }
}

Bytes SessionStore::migrate(const Bytes& record, wire::Qos qos) const {
  const version_1::Record old = decode<version_1::Record>(record).value_or(version_1::Record());
  wire::SessionStoreRecord migrated{old.message, qos};
  if (old.expires) migrated.expires = wall_ + (*old.expires - state_.now);
  return encode(migrated);
}

void SessionStore::release_spooled(Offset offset) {
  const stream::MessageLog::Segment* segment = spool_->find(offset);
  const auto held = segment != nullptr ? state_.spooled.find(segment->first) : state_.spooled.end();
  if (held == state_.spooled.end() || --held->second > 0) return;
  spool_->drop(held->first);
  state_.spooled.erase(held);
}

}  // namespace weir::session_store
