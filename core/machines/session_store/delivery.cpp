// How a session store fills backlogs, and keeps retained messages.

#include <fmt/core.h>

#include <algorithm>

#include "core/base/assert.h"
#include "core/machines/session_store/session_store.h"
#include "core/routing/topics.h"

namespace weir::session_store {
namespace {

using wire::Qos;

/// With this many messages, a backlog takes none that is to be sent at QoS 0.
constexpr std::uint64_t kLongBacklog = 100'000;
/// A larger message is stored apart from its item, so that finishing the item need not read it.
constexpr std::size_t kLargestInAnItem = 4096;
/// Likewise for a message that has several items, so that it is stored once.
constexpr std::size_t kLargestCopied = 256;

Item retained_item(std::string_view topic, const wire::Terms& terms,
                   wire::SessionStoreVersion version) {
  return {terms.qos, /*retain=*/true,
          std::vector<std::uint32_t>(terms.identifier != 0 ? 1 : 0, terms.identifier),
          RetainedAt{std::string(topic), version}};
}

}  // namespace

bool SessionStore::publish(const wire::Publication& publication, SessionNumber origin) {
  wire::SessionStoreRecord record{publication.message, publication.qos};
  std::optional<PartitionTime> due;
  if (publication.expiry_seconds) {
    const std::chrono::seconds lifetime(*publication.expiry_seconds);
    record.expires = wall_ + lifetime;
    due = state_.now + lifetime;
  }
  if (publication.retain) {
    const bool removes = record.message.payload.value_or("").empty();
    retain(record.message.topic, removes ? Bytes() : encode(record), due);
  }
  return deliver(record, publication.retain, origin);
}

void SessionStore::give(const wire::SessionStoreRecord& record, bool retain,
                        const Recipients& recipients) {
  struct Copy {
    SessionNumber owner;
    wire::Serial serial;
    Item item;
  };
  std::vector<Copy> copies;
  for (auto next = recipients.begin(); next != recipients.end();) {
    const SessionNumber number = next->session;
    if (const auto found = state_.groups.find(number); found != state_.groups.end()) {
      ++next;
      Group& group = found->second;
      std::uint64_t dropped = 0;
      if ((record.qos != Qos::at_most_once || !group.present.empty()) &&
          has_room(group.waiting(), record.qos, group.filter, dropped)) {
        touch(number);
        copies.push_back({number, std::exchange(group.next, group.next + 1), {record.qos, retain}});
      }
      continue;
    }
    // A session gets one copy for all its subscriptions.
    Item item;
    for (; next != recipients.end() && next->session == number; ++next) {
      item.qos = std::max(item.qos, std::min(record.qos, next->terms.qos));
      item.retain = item.retain || (retain && next->terms.retain_as_published);
      if (next->terms.identifier != 0) item.identifiers.push_back(next->terms.identifier);
    }
    if (const auto serial = enqueue(number, item.qos, retain)) {
      copies.push_back({number, *serial, std::move(item)});
    }
  }
  if (copies.empty()) return;
  const Bytes encoded = encode(record);
  decltype(Item::message) message = encoded;
  if (encoded.size() > (copies.size() == 1 ? kLargestInAnItem : kLargestCopied)) {
    tracer_.probe(Probe::mqtt_body_shared, copies.size() > 1);
    message = ++state_.next_body;
    table_.put(key_of(Part::body, state_.next_body.value), encoded.view());
    table_.put(key_of(Part::holds, state_.next_body.value),
               encode_string(Holds{copies.size(), encoded.size()}));
  }
  for (Copy& copy : copies) {
    copy.item.message = message;
    put_item(copy.owner, copy.serial, copy.item);
  }
}

bool SessionStore::has_room(std::uint64_t size, Qos qos, std::string_view name,
                            std::uint64_t& dropped) {
  const std::uint64_t limit = state_.rules.max_messages;
  if (limit != 0 && size >= limit) {
    ++dropped;
    ++state_.counts.dropped_at_limit;
    notice(next_drop_notice_, [&] {
      return fmt::format(
          "an MQTT message for {:?} was dropped, as {} are waiting (max-backlog); {} have been so "
          "far",
          name.substr(0, wire::kMaxNameBytes), size, state_.counts.dropped_at_limit);
    });
    return false;
  }
  if (qos != Qos::at_most_once || size < kLongBacklog) return true;
  ++state_.counts.dropped_qos0;
  return false;
}

std::optional<wire::Serial> SessionStore::enqueue(SessionNumber number, Qos qos, bool retained) {
  const auto at_hand = state_.sessions.find(number);
  const bool attached = at_hand != state_.sessions.end() && at_hand->second.attached();
  const auto add = [&](Tally& tally, std::string_view client) -> std::optional<wire::Serial> {
    if (qos == Qos::at_most_once && !attached && !(retained && tally.owed_retained))
      return std::nullopt;
    if (!has_room(tally.size, qos, client, tally.dropped)) return std::nullopt;
    ++tally.size;
    return std::exchange(tally.next, tally.next + 1);
  };
  if (at_hand != state_.sessions.end()) {
    Session& session = at_hand->second;
    touch(number);
    if (attached) notify(session, wire::SessionStoreNotice::Kind::messages);
    return add(session.backlog.tally, session.client);
  }
  const std::string key = key_of(Part::tally, number.value);
  std::optional<StoredTally> stored = find_row<StoredTally>(table_.reader(), key);
  // The session has ended, and its filters have yet to go.
  if (!stored) return std::nullopt;
  tracer_.probe(Probe::mqtt_stored_session_matched);
  const std::uint64_t dropped = stored->tally.dropped;
  const std::optional<wire::Serial> serial = add(stored->tally, stored->client);
  if (serial || stored->tally.dropped != dropped) table_.put(key, encode_string(*stored));
  return serial;
}

void SessionStore::count_message() {
  if (state_.counts.backlog++ == 0) state_.busy_since = state_.now;
}

void SessionStore::put_item(SessionNumber owner, wire::Serial serial, const Item& item) {
  count_message();
  table_.put(item_key(owner, serial), encode_string(item));
}

void SessionStore::fetch_item(const std::string& key) {
  const std::optional<Item> item = find_row<Item>(table_.reader(), key);
  if (const auto* body = item ? std::get_if<BodyNumber>(&item->message) : nullptr) {
    table_.reader().find(key_of(Part::holds, body->value));
  }
}

void SessionStore::erase_item(const std::string& key) {
  state_.counts.backlog -= std::min<std::uint64_t>(state_.counts.backlog, 1);
  table::Lookup row = table_.reader().find(key);
  if (!row.value) return;
  table_.erase(key, row.value->size());
  const Item item = decode<Item>(Bytes(std::move(*row.value))).value_or(Item());
  if (const auto* offset = std::get_if<Offset>(&item.message)) release_spooled(*offset);
  const auto* body = std::get_if<BodyNumber>(&item.message);
  if (body == nullptr) return;
  const std::string holds_key = key_of(Part::holds, body->value);
  std::optional<Holds> holds = find_row<Holds>(table_.reader(), holds_key);
  if (!holds) return;
  if (--holds->count > 0) return table_.put(holds_key, encode_string(*holds));
  table_.erase(holds_key);
  table_.erase(key_of(Part::body, body->value), holds->bytes);
}

bool SessionStore::retain(std::string_view topic, const Bytes& record,
                          std::optional<PartitionTime> due) {
  const std::string key = key_of(Part::retained, topic);
  const std::optional<Retained> old = find_row<Retained>(table_.reader(), key);
  if (old) {
    if (old->due) due_timers_.cancel(*old->due, key);
    state_.counts.retained -= std::min<std::uint64_t>(state_.counts.retained, 1);
  }
  if (record.empty()) {
    if (!old) return false;
    table_.erase(key);
    table_.erase(key_of(Part::value, topic), old->bytes);
    return true;
  }
  ++state_.counts.retained;
  if (due) due_timers_.set(*due, key);
  table_.put(key, encode_string(Retained{++state_.version, record.size(), due}));
  table_.put(key_of(Part::value, topic), record.view());
  return true;
}

void SessionStore::send_retained(Session& session, const std::string& filter,
                                 const wire::Terms& terms) {
  if (state_.counts.retained == 0) return;
  if (!state_.postponed.empty()) return defer_scan(session, filter, terms);
  if (filter.find_first_of("+#") != std::string::npos) {
    return session.backlog.add_scan(filter, terms, state_.version);
  }
  if (!find_row<Retained>(table_.reader(), key_of(Part::retained, filter))) return;
  const Item item = retained_item(filter, terms, state_.version);
  if (const auto serial = enqueue(session.number, terms.qos, /*retained=*/true)) {
    put_item(session.number, *serial, item);
    session.backlog.retained_end = *serial + 1;
  }
}

void SessionStore::fill_scan(Session& session, const table::Listing& page) {
  tracer_.probe(Probe::mqtt_retained_paged, page.next.has_value());
  touch(session.number);
  Backlog& backlog = session.backlog;
  Scan& scan = backlog.scans.front();
  const wire::Serial window_end = backlog.window_end();
  for (const auto& [key, nothing] : page.rows) {
    const std::string_view topic = std::string_view(key).substr(kPartBytes);
    if (!routing::covers(scan.filter, topic)) continue;
    put_item(session.number, std::exchange(scan.next, scan.next + 1),
             retained_item(topic, scan.terms, scan.version));
    ++backlog.tally.size;
  }
  WEIR_ASSERT(scan.next <= scan.end);
  if (page.next) {
    const std::string_view next = std::string_view(*page.next).substr(kPartBytes);
    scan.cursor = key_of(Part::retained, routing::next_candidate(scan.filter, next));
  } else {
    backlog.end_first_scan();
  }
  if (backlog.window_end() != window_end) notify(session, wire::SessionStoreNotice::Kind::messages);
}

}  // namespace weir::session_store
