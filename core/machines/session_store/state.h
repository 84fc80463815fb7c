#pragma once

// What a session store's snapshot holds. The rest is in the table (rows.h).

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/machines/session_store/backlog.h"
#include "core/machines/session_store/stored_filters.h"
#include "core/partition/outbox.h"
#include "core/wire/cluster_map.h"

namespace weir::session_store {

/// For the sessions at hand and the groups.
inline constexpr std::uint64_t kMaxFilterBytes = std::uint64_t{512} << 20U;

/// Roughly what the filter takes in memory.
inline std::uint64_t filter_bytes(const std::string& filter) {
  constexpr std::size_t kLevelBytes = 128;
  return 3 * filter.size() +
         kLevelBytes * static_cast<std::size_t>(3 + std::ranges::count(filter, '/'));
}

/// A subscription whose retained messages wait behind postponed ones. See fan_out.cpp.
struct DeferredScan {
  std::string filter;
  wire::Terms terms;
  wire::SessionStoreVersion version;
  void serialize(auto& archive) { archive(filter, terms, version); }
};

struct Session {
  SessionNumber number;
  std::string client;
  std::string user;
  /// As in `wire::Attached`.
  std::uint64_t salt = 0;
  /// The next four are as in its latest `wire::Attach`.
  std::uint32_t expiry_seconds = 0;
  bool default_expiry = false;
  std::uint32_t window = 0;
  NodeId node{};
  /// Zero while the client is away.
  wire::ConnectionId connection{};
  LeaseOwnerId lease_owner{};
  Bytes will{};
  std::uint32_t will_delay_seconds = 0;
  /// When the client left.
  PartitionTime left{};
  Filters filters{};
  /// The sum of their hashes.
  std::uint64_t filters_hash = 0;
  Backlog backlog{};
  /// The client's publishes of QoS 2 that it has not released, and their numbers in order.
  std::map<wire::PacketId, wire::SessionStoreVersion> held{};
  std::set<wire::SessionStoreVersion> held_numbers{};
  /// It has been put away before. Its rows stay while it is at hand, and count for nothing.
  bool has_rows = false;
  StoredFilters::Places places{};
  /// `StoredFilters` had no room for its filters, so it stays at hand.
  bool pinned = false;
  /// Its client has left with messages of groups, which a chore has yet to look at.
  bool owes_loans = false;
  /// It stays at hand while it has any.
  std::deque<DeferredScan> deferred{};
  /// Not saved: its part of the digest, and roughly the memory that its filters take.
  std::uint64_t hashed = 0;
  std::uint64_t filter_bytes = 0;

  [[nodiscard]] bool attached() const { return connection != wire::ConnectionId(); }
  [[nodiscard]] std::string key() const { return key_of(Part::session, name_of(client, user)); }
  /// The next two are for a client that is away. `usual` is the operator's expiry, or zero.
  [[nodiscard]] std::optional<PartitionTime> expires(Duration usual) const;
  /// When the will is to be published, or else the session expires.
  [[nodiscard]] std::optional<PartitionTime> due(Duration usual) const;

  void serialize(auto& archive) {
    archive(number, client, user, salt, expiry_seconds, default_expiry, window, node, connection,
            lease_owner, will, will_delay_seconds, left, filters, filters_hash, backlog, held,
            held_numbers, has_rows, places, pinned, owes_loans, deferred);
  }
};

/// The sessions that share a subscription, and the messages that none of them has been given.
struct Group {
  std::string filter;
  std::uint64_t members = 0;
  /// The members that are connected, and the one that got the last message.
  std::set<SessionNumber> present{};
  SessionNumber last{};
  /// The messages from `fresh` up to `next` have gone to no member.
  wire::Serial fresh{};
  wire::Serial next{};
  /// Earlier ones that a member has given back.
  std::set<wire::Serial> returned{};
  /// Its part of the digest. Not saved.
  std::uint64_t hashed = 0;

  [[nodiscard]] std::uint64_t waiting() const { return next - fresh + returned.size(); }
  void serialize(auto& archive) { archive(filter, members, present, last, fresh, next, returned); }
};

/// The rows of a session or a group that has ended, which chores delete.
struct Remains {
  SessionNumber number;
  Backlog backlog;
  StoredFilters::Places places{};
  void serialize(auto& archive) { archive(number, backlog, places); }
};

/// A front end, as the owner of its connections, and the latest notice for each of them.
struct LeaseOwner {
  wire::SessionStoreVersion began;
  /// When the front end's grace period ends, once the leader has lost contact with it. Empty while
  /// it is connected.
  std::optional<PartitionTime> ends{};
  std::map<wire::SessionStoreVersion, wire::SessionStoreNotice> notices{};
  std::map<wire::ConnectionId, wire::SessionStoreVersion> latest{};
  void serialize(auto& archive) { archive(began, ends, notices, latest); }
};

/// See fan_out.cpp.
struct Postponed {
  /// The numbers of the rows.
  std::uint64_t first = 0;
  std::uint64_t next = 0;
  /// The sessions and groups up to this one have got the first message.
  SessionNumber served{};
  /// For the subscriptions that were made meanwhile, the first message that each is to get.
  std::map<std::pair<SessionNumber, std::string>, std::uint64_t> newcomers{};
  /// For each `DeferredScan` in order, the message that it comes before, and its session.
  std::deque<std::pair<std::uint64_t, SessionNumber>> deferred{};

  [[nodiscard]] bool empty() const { return first == next; }
  void serialize(auto& archive) { archive(first, next, served, newcomers, deferred); }
};

struct State {
  /// `max_messages` bounds one backlog, and `retention` is the operator's expiry.
  wire::Rules rules{};
  wire::SessionStoreVersion version{};
  PartitionTime now{};
  /// Those at hand: all whose clients are connected, and those that left last.
  std::map<SessionNumber, Session> sessions{};
  std::map<SessionNumber, Group> groups{};
  std::map<LeaseOwnerId, LeaseOwner> front_ends{};
  wire::SessionCounts counts{};
  /// Since when some backlog has had a message.
  PartitionTime busy_since{};
  /// Native publishes.
  Offset published{};
  BodyNumber next_body{};
  StoredFilters::Shapes shapes{};
  Postponed postponed{};
  /// When a session was last resumed. Every front end is told, for the sake of the live path.
  wire::SessionStoreVersion last_resumed{};

  partition::TableOutbox::State outbox{};
  /// By the hash of a session's name, its latest will. Some have left the outbox.
  std::map<std::uint64_t, wire::PendingWill> wills{};

  /// See `Timers`.
  std::optional<std::string> due_from{};
  std::optional<std::string> away_from{};
  /// The keys of the rows whose timers have run out.
  std::deque<std::string> expiring{};
  std::deque<Remains> remains{};
  /// The kind of the latest chore. The kinds take turns.
  std::uint8_t last_chore = 0;
  /// The session whose scan went on last. The sessions take turns.
  SessionNumber last_scanned{};
  /// How many items refer to each segment of the spool, by its first offset.
  std::map<Offset, std::uint64_t> spooled{};

  void serialize(auto& archive) {
    archive(rules, version, now, sessions, groups, front_ends, counts, busy_since, published,
            next_body, shapes, postponed, last_resumed, outbox, wills, due_from, away_from,
            expiring, remains, last_chore, last_scanned, spooled);
  }
};

}  // namespace weir::session_store
