// What a session store tells an operator.

#include <algorithm>

#include "core/machines/session_store/session_store.h"
#include "core/routing/topics.h"

namespace weir::session_store {
namespace {

std::size_t page_rows(std::uint32_t count) {
  return std::clamp<std::uint32_t>(count, 1, wire::kMaxSessionStorePage);
}

std::optional<std::string> name_in(const std::optional<std::string>& key) {
  return key ? std::optional(key->substr(kPartBytes)) : std::nullopt;
}

}  // namespace

wire::SessionReport SessionStore::report(const Session& session, bool with_filters) const {
  wire::SessionReport made{.client = session.client,
                           .user = session.user,
                           .backlog = session.backlog.tally.size,
                           .dropped = session.backlog.tally.dropped,
                           .subscriptions = static_cast<std::uint32_t>(session.filters.size())};
  if (session.attached()) {
    made.node = session.node;
  } else {
    made.away_for = state_.now - session.left;
    if (const auto expires = session.expires(state_.rules.retention)) {
      made.expires_in = std::max(*expires - state_.now, Duration());
    }
  }
  if (const auto will = decode<wire::Publication>(session.will))
    made.will_topic = will->message.topic;
  if (with_filters) made.filters = session.filters;
  return made;
}

void SessionStore::list(const wire::ListSessions& request, const Completion<Bytes>& done) const {
  const table::Range range{
      key_of(Part::session, request.exact ? name_of(request.prefix, "") : request.prefix),
      key_of(Part::session, request.from), page_rows(request.count), wire::kMaxBatchBytes};
  // Taken at the same moment as the table's page, since sessions move between the two.
  std::map<std::string, wire::SessionReport> reports;
  std::optional<std::string> next;
  for (auto each = by_key_.lower_bound(std::max(range.from, range.prefix));
       !next && each != by_key_.end() && each->first.starts_with(range.prefix); ++each) {
    if (reports.size() == range.rows) next = each->first;
    if (!next) reports[each->first] = report(*each->second, request.exact);
  }
  table_.list(range, [=, this, alive = lifetime_.watch()](Result<table::Listing> page) mutable {
    if (!page || alive.expired()) return done(fail(page ? table::table_gone() : page.error()));
    if (page->next && (!next || page->next < next)) next = page->next;
    std::map<std::string, SessionNumber> stored;
    for (auto& [key, row] : page->rows) {
      const std::optional<Session> session = decode<Session>(Bytes(std::move(row)));
      if (session && reports.try_emplace(key, report(*session, request.exact)).second) {
        stored[key] = session->number;
      }
    }
    if (next) reports.erase(reports.lower_bound(*next), reports.end());
    while (reports.size() > range.rows) next = reports.extract(std::prev(reports.end())).key();
    table_.read(
        [=](table::Reader& reader) mutable {
          wire::SessionPage answer{{}, name_in(next)};
          for (const auto& [key, each] : reports) {
            wire::SessionReport& added = answer.sessions.emplace_back(each);
            const auto number = stored.find(key);
            if (number == stored.end()) continue;
            if (const auto row =
                    find_row<StoredTally>(reader, key_of(Part::tally, number->second.value))) {
              added.backlog = row->tally.size;
              added.dropped = row->tally.dropped;
            }
          }
          if (!reader.waits()) done(encode(answer));
        },
        [done](const Error& why) { done(fail(why)); });
  });
}

void SessionStore::list(const wire::ListRetained& request, const Completion<Bytes>& done) const {
  if (const Result<void> valid = routing::check_filter(request.filter); !valid) {
    return done(fail(valid.error()));
  }
  const table::Range range{key_of(Part::value, literal_prefix(request.filter)),
                           key_of(Part::value, request.from), page_rows(request.count),
                           wire::kMaxBatchBytes};
  table_.list(range, [filter = request.filter, done](Result<table::Listing> page) {
    if (!page) return done(fail(page.error()));
    wire::RetainedPage answer{{}, name_in(page->next)};
    for (auto& [key, record] : page->rows) {
      if (routing::covers(filter, std::string_view(key).substr(kPartBytes))) {
        answer.records.emplace_back(std::move(record));
      }
    }
    done(encode(answer));
  });
}

}  // namespace weir::session_store
