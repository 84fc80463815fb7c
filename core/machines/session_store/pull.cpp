// What a session store tells its front ends.

#include <algorithm>

#include "core/base/assert.h"
#include "core/machines/session_store/session_store.h"

namespace weir::session_store {
namespace {

using partition::Readiness;

constexpr std::size_t kMaxNotices = 16'384;
constexpr std::size_t kMaxItemsInAShare = 1024;
constexpr std::size_t kMaxItemsInAPull = 2048;

}  // namespace

/// Each attempt reads the backlogs as they are then, and looks at no more items than the last.
class SessionStore::Puller : public std::enable_shared_from_this<Puller> {
 public:
  Puller(const SessionStore& store, wire::Pull request, Completion<Bytes> done)
      : store_(store),
        max_bytes_(store.files_.volume().caps().fetch_bytes),
        request_(std::move(request)),
        done_(std::move(done)) {}

  void attempt(table::Reader& reader) {
    pulled_ = {};
    places_.clear();
    spooled_.clear();
    items_ = bytes_ = 0;
    for (const wire::Pull::Want& want : request_.wants) {
      wire::Pulled::Share& share = pulled_.shares.emplace_back();
      const auto found = store_.connections_.find(want.connection);
      if (found != store_.connections_.end()) fill(share, *found->second, want, reader);
    }
    if (reader.waits()) return;
    spooled_.empty() ? done_(encode(pulled_)) : read_spool();
  }

 private:
  /// An item whose message is in the spool.
  struct Spooled {
    std::size_t share = 0;
    std::size_t item = 0;
    Offset offset;
  };

  void fill(wire::Pulled::Share& share, const Session& session, const wire::Pull::Want& want,
            table::Reader& reader) {
    const Backlog& backlog = session.backlog;
    std::uint32_t window = want.window;
    const wire::Serial end = backlog.window_end();
    for (wire::Serial serial = backlog.past_gaps(std::max(want.from, backlog.first)); serial < end;
         serial = backlog.past_gaps(serial + 1)) {
      if (!backlog.holds(serial)) continue;
      share.more = window == 0 || share.items.size() == kMaxItemsInAShare ||
                   items_ >= most_items_ || bytes_ >= max_bytes_;
      if (share.more) return;
      const std::size_t read_before = reader.bytes();
      share.items.push_back(read(session, serial, reader));
      ++items_;
      if (reader.bytes() > std::max(read_before, max_bytes_)) most_items_ = items_;
      if (share.items.back().qos != wire::Qos::at_most_once) --window;
    }
  }

  wire::Pulled::Item read(const Session& session, wire::Serial serial, table::Reader& reader) {
    const Backlog& backlog = session.backlog;
    std::optional<Item> item = find_row<Item>(reader, backlog.key_of(session.number, serial));
    // While its row is being read, an item counts towards the window.
    wire::Pulled::Item pulled{serial, backlog.packet_of(serial), {}, wire::Qos::exactly_once};
    pulled.received = backlog.received.contains(serial);
    if (!item) return pulled;
    pulled.qos = item->qos;
    pulled.retain = item->retain;
    pulled.identifiers = std::move(item->identifiers);
    if (const auto loan = backlog.loans.find(serial); loan != backlog.loans.end()) {
      const wire::Terms& terms = loan->second.terms;
      pulled.qos = std::min(pulled.qos, terms.qos);
      pulled.retain = pulled.retain && terms.retain_as_published;
      if (terms.identifier != 0) pulled.identifiers = {terms.identifier};
    }
    if (pulled.received) return pulled;
    std::visit(Overloaded{[&](const Bytes& record) { pulled.record = add(record); },
                          [&](BodyNumber body) {
                            pulled.record = add_row(key_of(Part::body, body.value), reader);
                          },
                          [&](const RetainedAt& at) {
                            const auto kept =
                                find_row<Retained>(reader, key_of(Part::retained, at.topic));
                            // Otherwise its successor follows in the backlog.
                            if (kept && kept->version <= at.version) {
                              pulled.record = add_row(key_of(Part::value, at.topic), reader);
                            }
                          },
                          [&](Offset offset) {
                            spooled_.push_back({pulled_.shares.size() - 1,
                                                pulled_.shares.back().items.size(), offset});
                          }},
               item->message);
    return pulled;
  }

  std::uint32_t add(Bytes record) {
    bytes_ += record.size();
    pulled_.records.push_back(std::move(record));
    return static_cast<std::uint32_t>(pulled_.records.size() - 1);
  }

  /// A message that many want is in the answer once, but counts for each copy that they will make.
  std::optional<std::uint32_t> add_row(const std::string& key, table::Reader& reader) {
    if (const auto known = places_.find(key); known != places_.end()) {
      bytes_ += pulled_.records[known->second].size() / 4;
      return known->second;
    }
    table::Lookup row = reader.find(key);
    if (!row.value) return std::nullopt;
    return places_[key] = add(Bytes(std::move(*row.value)));
  }

  /// One read serves the first of these items, and those whose messages lie just after it.
  void read_spool() {
    const stream::MessageLog& spool = store_.spool_.value();
    const Offset first = spooled_.front().offset;
    const stream::MessageLog::Segment* segment = spool.find(first);
    if (segment == nullptr) return take_spooled({});
    spool.read(*segment, first, max_bytes_ / 4,
               [self = shared_from_this(),
                alive = store_.lifetime_.watch()](const Result<std::vector<wire::Batch>>& batches) {
                 if (alive.expired()) return self->done_(fail(table::table_gone()));
                 batches ? self->take_spooled(*batches) : self->done_(fail(batches.error()));
               });
  }

  void take_spooled(const std::vector<wire::Batch>& batches) {
    std::map<Offset, Bytes> records;
    for (const wire::Batch& batch : batches) {
      Offset offset = batch.first;
      for (std::size_t at = 0, end = 0; at < batch.messages.size(); at = end, ++offset) {
        end = wire::end_of_message(batch.messages.view(), at);
        records[offset] = batch.messages.slice(at, end - at);
      }
    }
    for (const Spooled& each : spooled_) {
      wire::Pulled::Share& share = pulled_.shares[each.share];
      if (each.item >= share.items.size() || store_.spool_->find(each.offset) == nullptr) continue;
      const auto record = records.find(each.offset);
      if (record != records.end() && record->second.view() == stream::lost_message().view())
        continue;
      if (record != records.end() && (bytes_ < max_bytes_ || &each == &spooled_.front())) {
        share.items[each.item].record =
            add(store_.migrate(record->second, wire::Qos::exactly_once));
      } else {
        share.items.resize(each.item);
        share.more = true;
      }
    }
    done_(encode(pulled_));
  }

  const SessionStore& store_;
  std::size_t max_bytes_;
  wire::Pull request_;
  Completion<Bytes> done_;
  std::size_t most_items_ = kMaxItemsInAPull;

  // The attempt under way.
  wire::Pulled pulled_;
  std::map<std::string, std::uint32_t> places_;
  std::vector<Spooled> spooled_;
  std::size_t items_ = 0;
  std::size_t bytes_ = 0;
};

void SessionStore::pull(const wire::Pull& request, const Completion<Bytes>& done) const {
  table_.read([puller = std::make_shared<Puller>(*this, request, done)](
                  table::Reader& reader) { puller->attempt(reader); },
              [done](const Error& why) { done(fail(why)); });
}

Readiness SessionStore::readiness(const Bytes& query) const {
  const std::optional<wire::SessionStoreQuery> decoded = decode<wire::SessionStoreQuery>(query);
  if (!decoded) return Readiness::settled;
  if (old_) return Readiness::current;
  if (const auto* request = std::get_if<wire::Pull>(&*decoded)) {
    return state_.version >= request->at_least ? Readiness::settled : Readiness::current;
  }
  const auto* watch = std::get_if<wire::WatchSessionStore>(&*decoded);
  if (std::holds_alternative<wire::ListSessions>(*decoded)) return Readiness::timed;
  if (watch == nullptr) return Readiness::current;
  const auto found = state_.front_ends.find(watch->lease_owner);
  if (found == state_.front_ends.end() || found->second.ends) return Readiness::current;
  const LeaseOwner& front_end = found->second;
  const bool news = std::max(front_end.began, state_.last_resumed) > watch->since ||
                    front_end.notices.upper_bound(watch->since) != front_end.notices.end();
  return news ? Readiness::settled : Readiness::empty;
}

void SessionStore::query(const Bytes& query, Completion<Bytes> done) {
  const std::optional<wire::SessionStoreQuery> decoded = decode<wire::SessionStoreQuery>(query);
  if (!decoded) return done(fail(ErrorCode::protocol, "the query cannot be decoded"));
  if (old_) return done(fail(ErrorCode::unavailable, "the session store is being migrated"));
  std::visit(
      Overloaded{[&](const wire::WatchSessionStore& watch) { done(encode(news_for(watch))); },
                 [&](const wire::Pull& request) { pull(request, done); },
                 [&](const wire::GetSessionCounts&) { done(encode(sessions().value())); },
                 [&](const auto& listing) { list(listing, done); }},
      *decoded);
}

wire::SessionStoreNews SessionStore::news_for(const wire::WatchSessionStore& watch) const {
  const auto found = state_.front_ends.find(watch.lease_owner);
  if (found == state_.front_ends.end()) return {state_.version, state_.version + 1, true};
  const LeaseOwner& front_end = found->second;
  wire::SessionStoreNews news{state_.version, front_end.began, front_end.ends.has_value()};
  for (auto each = front_end.notices.upper_bound(watch.since); each != front_end.notices.end();
       ++each) {
    news.notices.push_back(each->second);
    if (news.notices.size() < kMaxNotices) continue;
    news.version = each->first;
    break;
  }
  return news;
}

}  // namespace weir::session_store
