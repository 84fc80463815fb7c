// How a session store finds a message's subscribers, with a bounded amount of work in each entry.
//
// A message goes into the backlogs at once, unless it has very many subscribers or its entry has
// done enough. It is then *postponed*: stored once, and given out by chores, a piece at a time and
// in the order of the sessions' numbers. All later messages wait behind it, which keeps their
// order, and a subscription that is made meanwhile gets none of those before it.
//
// A topic retains a message at once, even a postponed one. So a new subscription's retained
// messages wait their turn too: an older subscription of the session may be owed earlier ones.

#include <algorithm>
#include <limits>

#include "core/machines/session_store/session_store.h"

namespace weir::session_store {
namespace {

std::size_t copies_in_an_entry(const table::Sizes& sizes) { return std::size_t{sizes.senders} * 8; }

/// An entry may hold thousands of messages, and `fetch` cannot tell which will be postponed for
/// another reason.
std::size_t most_stored_at_once(const table::Sizes& sizes) { return sizes.senders / 128 + 2; }

}  // namespace

void SessionStore::fetch_publication(const wire::Publication& publication) {
  const std::string_view topic = publication.message.topic;
  if (publication.retain) table_.reader().find(key_of(Part::retained, topic));
  if (!state_.postponed.empty()) return;
  stored_filters_.match(topic, most_stored_at_once(table_.sizes()),
                        [this](SessionNumber number, const std::string&, const wire::Terms&) {
                          if (state_.sessions.contains(number)) return;
                          table_.reader().find(key_of(Part::tally, number.value));
                        });
}

std::optional<SessionStore::Recipients> SessionStore::recipients_of(std::string_view topic,
                                                                    SessionNumber origin,
                                                                    std::uint64_t number,
                                                                    std::size_t most_stored) {
  Recipients recipients;
  const auto& newcomers = state_.postponed.newcomers;
  const auto add = [&](SessionNumber session, const std::string& filter, const wire::Terms& terms) {
    const auto came = newcomers.empty() ? newcomers.end() : newcomers.find({session, filter});
    if ((came == newcomers.end() || came->second <= number) &&
        (!terms.no_local || session != origin)) {
      recipients.push_back({session, terms});
    }
  };
  const auto add_stored = [&](SessionNumber session, const auto& filter, const auto& terms) {
    if (!state_.sessions.contains(session)) add(session, filter, terms);
  };
  if (!stored_filters_.match(topic, most_stored, add_stored)) return std::nullopt;
  for (const auto* subscribers : subscriptions_.match(topic)) {
    for (const auto& [session, terms] : subscribers->members) {
      add(session, subscribers->filter, terms);
    }
  }
  std::ranges::sort(recipients, {}, [](const Recipient& each) {
    return std::pair(each.session, each.terms.identifier);
  });
  return recipients;
}

bool SessionStore::deliver(const wire::SessionStoreRecord& record, bool retain,
                           SessionNumber origin) {
  Postponed& postponed = state_.postponed;
  if (postponed.empty()) {
    const std::optional<Recipients> recipients = recipients_of(
        record.message.topic, origin, postponed.next, most_stored_at_once(table_.sizes()));
    if (recipients && (copies_ += recipients->size()) <= copies_in_an_entry(table_.sizes())) {
      give(record, retain, *recipients);
      return !recipients->empty();
    }
  }
  tracer_.probe(Probe::mqtt_message_postponed);
  count_message();
  table_.put(key_of(Part::postponed, postponed.next++),
             encode_string(PostponedMessage{encode(record), retain, origin}));
  return !state_.shapes.empty() || !subscriptions_.match(record.message.topic).empty();
}

void SessionStore::note_newcomer(SessionNumber number, const std::string& filter) {
  Postponed& postponed = state_.postponed;
  if (!postponed.empty()) postponed.newcomers[{number, filter}] = postponed.next;
}

void SessionStore::defer_scan(Session& session, const std::string& filter,
                              const wire::Terms& terms) {
  session.deferred.push_back({filter, terms, state_.version});
  state_.postponed.deferred.emplace_back(state_.postponed.next, session.number);
}

void SessionStore::start_deferred_scans() {
  auto& deferred = state_.postponed.deferred;
  for (; !deferred.empty() && deferred.front().first <= state_.postponed.first;
       deferred.pop_front()) {
    const auto found = state_.sessions.find(deferred.front().second);
    if (found == state_.sessions.end() || found->second.deferred.empty()) continue;
    Session& session = found->second;
    touch(session.number);
    DeferredScan& scan = session.deferred.front();
    if (session.filters.contains(scan.filter)) {
      session.backlog.add_scan(std::move(scan.filter), scan.terms, scan.version);
      session.backlog.tally.owed_retained = true;
    }
    session.deferred.pop_front();
    if (!session.attached()) index_away(session);
  }
}

void SessionStore::for_next_pieces(const PieceVisitor& visit) {
  std::size_t room = copies_in_an_entry(table_.sizes());
  std::size_t bytes = 0;
  SessionNumber served = state_.postponed.served;
  for (std::uint64_t number = state_.postponed.first;
       number < state_.postponed.next && room > 0 && bytes < table_.sizes().memtable_bytes;
       ++number) {
    table::Lookup row = table_.reader().find(key_of(Part::postponed, number));
    if (!row.known) return;
    // A salvage may have lost it.
    const PostponedMessage message =
        decode<PostponedMessage>(Bytes(std::move(row.value).value_or("")))
            .value_or(PostponedMessage());
    Recipients recipients;
    if (const auto record = decode<wire::SessionStoreRecord>(message.record)) {
      recipients = recipients_of(record->message.topic, message.origin, number,
                                 std::numeric_limits<std::size_t>::max())
                       .value();
    }
    const auto after = [&recipients](SessionNumber session) {
      return std::ranges::upper_bound(recipients, session, {}, &Recipient::session);
    };
    recipients.erase(recipients.begin(), after(std::exchange(served, {})));
    const std::size_t left = recipients.size();
    if (left > room) recipients.erase(after(recipients[room - 1].session), recipients.end());
    room -= std::min(room, recipients.size() + 1);
    bytes += message.record.size();
    visit(message, recipients, /*last=*/recipients.size() == left);
  }
}

void SessionStore::fetch_postponed() {
  // Ahead, so that they come in few reads.
  constexpr std::uint64_t kRowsAhead = 256;
  const Postponed& postponed = state_.postponed;
  for (std::uint64_t number = postponed.first;
       number < std::min(postponed.next, postponed.first + kRowsAhead) &&
       table_.reader().bytes() < table_.sizes().memtable_bytes;
       ++number) {
    table_.reader().find(key_of(Part::postponed, number));
  }
  for_next_pieces([this](const PostponedMessage&, const Recipients& recipients, bool /*last*/) {
    for (const Recipient& each : recipients) {
      if (state_.sessions.contains(each.session) || state_.groups.contains(each.session)) continue;
      table_.reader().find(key_of(Part::tally, each.session.value));
    }
  });
}

void SessionStore::fan_out_postponed() {
  Postponed& postponed = state_.postponed;
  for_next_pieces([&](const PostponedMessage& message, const Recipients& recipients, bool last) {
    if (const auto record = decode<wire::SessionStoreRecord>(message.record)) {
      give(*record, message.retain, recipients);
    }
    postponed.served = last ? SessionNumber() : recipients.back().session;
    if (!last) return;
    table_.erase(key_of(Part::postponed, postponed.first++), message.record.size());
    state_.counts.backlog -= std::min<std::uint64_t>(state_.counts.backlog, 1);
    start_deferred_scans();
  });
  std::erase_if(postponed.newcomers,
                [&postponed](const auto& each) { return each.second <= postponed.first; });
}

}  // namespace weir::session_store
