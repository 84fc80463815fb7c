// What a session store tells its front ends.

#include <algorithm>

#include "core/base/assert.h"
#include "core/machines/session_store/session_store.h"

namespace weir::session_store {
namespace {

using partition::Readiness;

constexpr std::size_t kMaxNotices = 16'384;
constexpr std::size_t kMaxItemsInAShare = 2048;
constexpr std::size_t kMaxItemsInAPull = 32'768;
constexpr std::uint64_t kMaxPullReadBytes = std::uint64_t{1} << 20U;
/// Bounds the total of the copies that a front end makes from one answer.
constexpr std::uint64_t kMaxPulledBytes = std::uint64_t{16} << 20U;
constexpr std::size_t kMaxWillsInARound = 256;

wire::Pulled::Share share_for(const SessionStore::Session& session, const wire::Pull::Want& want,
                              std::size_t most) {
  wire::Pulled::Share share;
  std::uint32_t window = want.window;
  for (auto each = session.backlog.lower_bound(want.from);
       each != session.backlog.end() &&
       each->first - session.backlog.begin()->first < wire::kSerialWindow;
       ++each) {
    share.more = share.items.size() == most ||
                 (each->second.qos != wire::Qos::at_most_once && window-- == 0);
    if (share.more) break;
    share.items.emplace_back(*each);
  }
  return share;
}

/// Adds the records, and cuts each share before its first item that the batches lack.
void fill(wire::Pulled& pulled, const std::vector<wire::Batch>& batches) {
  std::vector<Bytes> records;
  for (const wire::Batch& batch : batches) {
    for (std::size_t at = 0, end = 0; at < batch.messages.size(); at = end) {
      end = wire::end_of_message(batch.messages.view(), at);
      records.push_back(batch.messages.slice(at, end - at));
    }
  }
  const Offset first = batches.front().first;
  std::uint64_t bytes = 0;
  for (wire::Pulled::Share& share : pulled.shares) {
    std::size_t served = 0;
    for (; served < share.items.size() && bytes < kMaxPulledBytes; ++served) {
      const Offset offset = share.items[served].second.offset;
      if (offset < first || offset - first >= records.size()) break;
      bytes += pulled.records.try_emplace(pulled.records.end(), offset, records[offset - first])
                   ->second.size();
    }
    share.more = share.more || served < share.items.size();
    share.items.resize(served);
  }
}

}  // namespace

bool SessionStore::has_wills_for(LeaseOwnerId lease_owner) const {
  // One front end carries all wills: the oldest of those that are connected.
  const auto rank = [](const auto& each) {
    return std::pair(each.second.ends.has_value(), each.second.began);
  };
  return !state_.wills.empty() && !state_.front_ends.empty() &&
         std::ranges::min_element(state_.front_ends, {}, rank)->first == lease_owner;
}

Readiness SessionStore::readiness(const Bytes& query) const {
  const std::optional<wire::SessionStoreQuery> decoded = decode<wire::SessionStoreQuery>(query);
  if (!decoded) return Readiness::settled;
  if (const auto* request = std::get_if<wire::Pull>(&*decoded)) {
    return state_.version >= request->at_least ? Readiness::settled : Readiness::current;
  }
  if (const auto* await = std::get_if<wire::AwaitWills>(&*decoded)) {
    return has_wills_for(await->lease_owner) ? Readiness::current : Readiness::empty;
  }
  const auto& watch = std::get<wire::WatchSessionStore>(*decoded);
  const auto found = state_.front_ends.find(watch.lease_owner);
  if (found == state_.front_ends.end() || found->second.ends) return Readiness::current;
  const LeaseOwner& front_end = found->second;
  const bool news = front_end.began > watch.since ||
                    front_end.notices.upper_bound(watch.since) != front_end.notices.end();
  return news ? Readiness::settled : Readiness::empty;
}

void SessionStore::query(const Bytes& query, Completion<Bytes> done) {
  const std::optional<wire::SessionStoreQuery> decoded = decode<wire::SessionStoreQuery>(query);
  if (!decoded) return done(fail(ErrorCode::protocol, "the query cannot be decoded"));
  std::visit(
      Overloaded{[&](const wire::WatchSessionStore& watch) { done(encode(news_for(watch))); },
                 [&](const wire::Pull& request) { pull(request, std::move(done)); },
                 [&](const wire::AwaitWills& await) {
                   const std::size_t count = has_wills_for(await.lease_owner)
                                                 ? std::min(state_.wills.size(), kMaxWillsInARound)
                                                 : 0;
                   const auto first = state_.wills.begin();
                   done(encode(wire::DueWills(
                       first, std::next(first, static_cast<std::ptrdiff_t>(count)))));
                 }},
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

void SessionStore::pull(const wire::Pull& request, Completion<Bytes> done) const {
  wire::Pulled pulled{state_.now, {}};
  std::size_t left = kMaxItemsInAPull;
  // One read serves the first connection that has any items, and the others whose messages lie
  // nearby.
  const stream::MessageLog::Segment* segment = nullptr;
  std::uint64_t average = 0;
  Offset first;
  Offset last;
  for (const wire::Pull::Want& want : request.wants) {
    wire::Pulled::Share& share = pulled.shares.emplace_back();
    const auto found = connections_.find(want.connection);
    if (found == connections_.end()) continue;
    share = share_for(found->second->second, want, std::min(left, kMaxItemsInAShare));
    if (share.items.empty()) continue;
    left -= share.items.size();
    const Offset begins = share.items.front().second.offset;
    if (segment == nullptr) {
      segment = spool_.log().find(begins);
      // The spool keeps every message that a backlog refers to.
      WEIR_ASSERT(segment != nullptr);
      average = segment->bytes / (segment->end - segment->first) + 1;
      first = last = begins;
    }
    const Offset wanted = std::max(first, begins);
    if (begins < segment->first ||
        (wanted - std::min(first, begins)) * average > kMaxPullReadBytes / 2) {
      continue;
    }
    first = std::min(first, begins);
    last = std::max(last, share.items.back().second.offset);
  }
  if (segment == nullptr) return done(encode(pulled));
  spool_.log().read(*segment, first, std::min(2 * average * (last - first + 1), kMaxPullReadBytes),
                    [pulled = std::move(pulled), done = std::move(done)](
                        const Result<std::vector<wire::Batch>>& batches) mutable {
                      if (!batches) return done(fail(batches.error()));
                      fill(pulled, *batches);
                      done(encode(pulled));
                    });
}

}  // namespace weir::session_store
