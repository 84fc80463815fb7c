#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/machines/session_store/subscription_index.h"
#include "core/machines/session_store/version_1/retained.h"
#include "core/machines/session_store/version_1/spool.h"
#include "core/partition/machine.h"
#include "core/wire/cluster_map.h"

namespace weir::session_store::version_1 {

struct BacklogItem {
  /// The offset of the message's `Record` in the spool.
  Offset offset;
  wire::Qos qos = wire::Qos::at_most_once;
  bool retain = false;
  bool received = false;
  std::vector<std::uint32_t> identifiers{};
  void serialize(auto& archive) { archive(offset, qos, retain, received, identifiers); }
};

struct Attached {
  bool resumed = false;
  wire::SessionStoreVersion version;
  wire::Serial sent;
  std::map<std::string, wire::Terms> queues;
  void serialize(auto& archive) { archive(resumed, version, sent, queues); }
};

/// Applies a session store's entries of version 1 exactly as they were applied at first, since
/// replicas come to the migration from different checkpoints. It keeps all but payloads in memory,
/// ends a session that holds too much, and answers no query.
class Store {
 public:
  using Backlog = std::map<wire::Serial, BacklogItem>;

  struct Session {
    std::string client;
    std::string user;
    std::uint32_t expiry_seconds = 0;
    /// Zero while the client is away.
    wire::ConnectionId connection{};
    LeaseOwnerId lease_owner{};
    Bytes will{};
    std::uint32_t will_delay_seconds = 0;
    /// When the client left.
    PartitionTime left{};
    std::map<std::string, wire::Terms> filters{};
    Backlog backlog{};
    wire::Serial next{};
    /// Backlog items below this serial may have been sent.
    wire::Serial sent{};
    /// The client's publishes of QoS 2 that it has not released, and their numbers in order.
    std::map<wire::PacketId, wire::SessionStoreVersion> held{};
    std::set<wire::SessionStoreVersion> held_numbers{};

    [[nodiscard]] bool attached() const { return connection != wire::ConnectionId(); }
    /// When the will is to be published, or the session expires. Empty while the client is
    /// attached.
    [[nodiscard]] std::optional<PartitionTime> due() const;
    void serialize(auto& archive) {
      archive(client, user, expiry_seconds, connection, lease_owner, will, will_delay_seconds, left,
              filters, backlog, next, sent, held, held_numbers);
    }
  };

  /// A front end, as the owner of its connections, and the latest notice for each of them.
  struct LeaseOwner {
    wire::SessionStoreVersion began;
    /// When the front end's grace period ends, once the leader has lost contact with it. Empty
    /// while it is connected.
    std::optional<PartitionTime> ends{};
    std::map<wire::SessionStoreVersion, wire::SessionStoreNotice> notices{};
    std::map<wire::ConnectionId, wire::SessionStoreVersion> latest{};
    void serialize(auto& archive) { archive(began, ends, notices, latest); }
  };

  struct State {
    /// `max_messages` bounds one backlog, and `max_bytes` the files.
    wire::Rules rules;
    wire::SessionStoreVersion version{};
    PartitionTime now{};
    std::map<SessionNumber, Session> sessions{};
    std::map<LeaseOwnerId, LeaseOwner> front_ends{};
    /// For each shared filter, the session that got its last message.
    std::map<std::string, SessionNumber> turns{};
    /// Wills that the sessions have been given, and that have yet to reach the other destinations.
    std::map<wire::SessionStoreVersion, Bytes> wills{};
    void serialize(auto& archive) {
      archive(rules, version, now, sessions, front_ends, turns, wills);
    }
  };

  Store(stream::MessageLog::State log, State state, Retained::Table retained,
        storage::FileSet& files);

  std::string apply(const Bytes& command);
  void advance(PartitionTime now, WallTime wall);
  void release(LeaseOwnerId lease_owner);
  void on_restored();
  [[nodiscard]] Digest digest() const;
  [[nodiscard]] const stream::MessageLog& log() const { return spool_.log(); }
  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] const Retained::Table& retained() const { return retained_.table(); }

 private:
  using Entry = std::map<SessionNumber, Session>::iterator;

  /// One copy of a message.
  struct Recipient {
    SessionNumber session;
    wire::Terms terms;
  };

  // sessions.cpp: the steps, and a session's life.
  void take(const wire::Greet& step, Encoder& result);
  void take(const wire::Attach& step, Encoder& result);
  void take(const wire::Detach& step, Encoder& result);
  void take(const wire::WillsCarried& step, Encoder& result);
  // No entry of version 1 has these two.
  void take(const wire::Expel& /*step*/, Encoder& /*result*/) {}
  void take(const wire::DropRetained& /*step*/, Encoder& /*result*/) {}
  void take(Entry entry, const wire::AddFilter& step, Encoder& result);
  void take(Entry entry, const wire::RemoveFilter& step, Encoder& result);
  void take(Entry entry, const wire::Forfeit& step, Encoder& result);
  void take(Entry entry, const wire::Relay& step, Encoder& result);
  void take(Entry entry, const wire::FreePacket& step, Encoder& result);
  void take(Entry entry, const wire::Advance& step, Encoder& result);
  void greet(LeaseOwnerId lease_owner);
  /// Detaches the session from its connection.
  void unhook(Entry entry);
  /// Publishes the will of a detached session, or ends the session, if either is due. False if the
  /// session has ended.
  bool expire(Entry entry);
  void end(Entry entry);
  void set_will(Session& session, const Bytes& will);
  void publish_will(Entry entry);
  void remove_filter(Entry entry, const std::string& filter);
  void count_in(Entry entry);

  // delivery.cpp: backlogs.
  wire::SessionStoreStatus publish(const wire::Publication& publication, SessionNumber origin);
  void deliver(const Record& record, wire::Qos qos, bool retain, SessionNumber origin);
  Recipient take_turn(const SubscriptionIndex::SubscriberSet& subscribers);
  void send_retained(Entry entry, std::string_view filter, const wire::Terms& terms);
  /// Whether the session's backlog takes a message of this QoS. If the backlog is full and the
  /// message may not be dropped, the session is marked as overflowed.
  bool has_room(Entry entry, wire::Qos qos);
  void enqueue(Session& session, BacklogItem item);
  /// Removes an item from the backlog, and returns the next.
  Backlog::iterator dequeue(Session& session, Backlog::iterator item);
  /// Marks the backlog as sent up to `end`, and removes the items of QoS 0 in that range.
  void pass(Session& session, wire::Serial end);
  void notify(const Session& session, wire::SessionStoreNotice::Kind kind);
  /// Ends the sessions that hold too much, and stores the messages.
  void settle();
  [[nodiscard]] std::optional<SessionNumber> greediest() const;

  State state_;
  Spool spool_;
  Retained retained_;

  // These indexes are derived from the state.
  SubscriptionIndex subscriptions_;
  std::map<std::string_view, Entry> clients_;
  std::map<wire::ConnectionId, Entry> connections_;
  std::set<std::pair<PartitionTime, SessionNumber>> due_;
  std::uint64_t items_ = 0;
  /// Roughly the memory in use, apart from the backlogs and the retained messages.
  std::uint64_t bytes_ = 0;

  // These last only for the entry being applied.
  wire::SessionStoreVersion version_before_;
  std::set<SessionNumber> overflowed_;
  std::vector<Recipient> recipients_;
  /// Each retained message is stored once, however many subscriptions ask for it.
  std::map<const Retained::Kept*, Offset> spooled_;
};

/// Checks the properties of a saved state that loading it relies on.
bool is_sound(const stream::MessageLog::State& log, const Store::State& state);

}  // namespace weir::session_store::version_1
