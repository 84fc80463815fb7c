#pragma once

// The commands and queries of a namespace's session store: the partition that keeps its MQTT
// sessions, their backlogs and its retained messages.
//
// A native publish is as for a stream. Any other command is `kConsumerMark` and a run of
// `SessionStoreStep`, and comes from a front end, which is the lease owner of its connections, or
// from an administrator. Each step's result begins with a `SessionStoreStatus`.

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/wire/protocol.h"
#include "core/wire/session_counts.h"
#include "core/wire/stream.h"

namespace weir::wire {

inline constexpr std::string_view kSessionStoreName = "$mqtt";
inline constexpr std::string_view kSharePrefix = "$share/";
inline constexpr std::string_view kQueuePrefix = "$queue/";

/// A client's connection to a front end. Drawn at random.
using ConnectionId = Number<struct ConnectionIdTag>;
/// A message's place in a session's backlog.
using Serial = Number<struct SerialTag>;
/// Grows with each event in a session store, and so names sessions, wills and held packets too.
using SessionStoreVersion = Number<struct SessionStoreVersionTag>;
using PacketId = std::uint16_t;

/// A serial decides its packet's id, so the serials in flight lie within this many.
inline constexpr PacketId kSerialWindow = 49'152;
/// The expiry of a session that never expires.
inline constexpr std::uint32_t kForever = std::numeric_limits<std::uint32_t>::max();

enum class Qos : std::uint8_t { at_most_once, at_least_once, exactly_once };

enum class SessionStoreStatus : std::uint8_t {
  done,
  nothing,  ///< There is no such filter, packet, message or session, or no subscriber.
  ousted,   ///< The session is not this connection's, and the step has changed nothing.
  full,
};

struct Publication {
  MessageView message;
  Qos qos = Qos::at_most_once;
  bool retain = false;
  std::optional<std::uint32_t> expiry_seconds{};
  void serialize(auto& archive) { archive(message, qos, retain, expiry_seconds); }
};

/// The options of a subscription.
struct Terms {
  Qos qos = Qos::at_most_once;
  bool no_local = false;
  bool retain_as_published = false;
  /// Zero is none.
  std::uint32_t identifier = 0;

  friend bool operator==(const Terms&, const Terms&) = default;
  void serialize(auto& archive) { archive(qos, no_local, retain_as_published, identifier); }
};

/// Says that a front end is alive, which ends its grace period.
struct Greet {
  LeaseOwnerId lease_owner;
  void serialize(auto& archive) { archive(lease_owner); }
};

/// Gives the session of this client id and this user to the connection. If it is done, `Attached`
/// follows.
struct Attach {
  ConnectionId connection;
  LeaseOwnerId lease_owner;
  std::string client;
  std::string user;
  bool clean = false;
  std::uint32_t expiry_seconds = 0;
  /// An encoded `Publication`, or nothing.
  Bytes will;
  std::uint32_t will_delay_seconds = 0;
  /// How many messages the client may have unacknowledged.
  std::uint32_t window = 1;
  /// The client's protocol cannot name an expiry, so the operator's applies.
  bool default_expiry = false;
  /// For the operator: the node that has the connection.
  NodeId node{};
  void serialize(auto& archive) {
    archive(connection, lease_owner, client, user, clean, expiry_seconds, will, will_delay_seconds,
            window, default_expiry, node);
  }
};

/// A will that is still in the outbox.
struct PendingWill {
  RecordNumber record;
  std::uint64_t topic_hash = 0;
  void serialize(auto& archive) { archive(record, topic_hash); }
};

struct Attached {
  bool resumed = false;
  SessionStoreVersion version;
  /// Backlog items below this serial may have been sent before.
  Serial sent;
  std::map<std::string, Terms> filters;
  /// Part of the session's name as a sender of effects.
  std::uint64_t salt = 0;
  /// That of the client's last connection. No later publish of the client may overtake it.
  std::optional<PendingWill> will{};
  void serialize(auto& archive) { archive(resumed, version, sent, filters, salt, will); }
};

/// Follows every `Attach`, whatever became of that, and may be repeated.
struct Detach {
  ConnectionId connection;
  LeaseOwnerId lease_owner;
  Serial sent;
  bool keep_will = true;
  std::optional<std::uint32_t> expiry_seconds;
  void serialize(auto& archive) {
    archive(connection, lease_owner, sent, keep_will, expiry_seconds);
  }
};

enum class SendRetained : std::uint8_t { always, if_new, never };

struct AddFilter {
  ConnectionId connection;
  std::string filter;
  Terms terms;
  SendRetained retained = SendRetained::always;
  void serialize(auto& archive) { archive(connection, filter, terms, retained); }
};

struct RemoveFilter {
  ConnectionId connection;
  std::string filter;
  void serialize(auto& archive) { archive(connection, filter); }
};

/// Gives a client's message to the sessions. With a `packet`, the session holds that id until it is
/// freed, a repeat delivers nothing, and a `Hold` follows unless the step is refused.
struct Relay {
  ConnectionId connection;
  Publication publication;
  PacketId packet = 0;
  void serialize(auto& archive) { archive(connection, publication, packet); }
};

/// Makes the message an `Effect` in the streams and queues that it goes on to.
struct Hold {
  SessionStoreVersion number;
  /// The lowest number that the session still holds.
  SessionStoreVersion floor;
  void serialize(auto& archive) { archive(number, floor); }
};

struct FreePacket {
  ConnectionId connection;
  PacketId packet = 0;
  void serialize(auto& archive) { archive(connection, packet); }
};

/// How far a message of the backlog has come.
struct Advance {
  enum class Stage : std::uint8_t {
    sent,      ///< Only in entries of version 1.
    received,  ///< The client has it, and only the release of its packet's id is left.
    finished,
    expired,    ///< As `finished`, for a message that was not sent.
    declined,   ///< As `finished`, but a shared subscription's message goes to another member.
    too_large,  ///< As `declined`, but only to a connected member that has not said this of it.
  };

  ConnectionId connection;
  Serial serial;
  Stage stage = Stage::finished;
  void serialize(auto& archive) { archive(connection, serial, stage); }
};

/// Only in entries of version 1: the wills up to this one have reached the other destinations.
struct WillsCarried {
  SessionStoreVersion last;
  void serialize(auto& archive) { archive(last); }
};

/// The session's user may not have this topic, so it leaves the shared subscriptions that match,
/// whose messages the other members would miss.
struct Forfeit {
  ConnectionId connection;
  std::string topic;
  void serialize(auto& archive) { archive(connection, topic); }
};

/// From an administrator: closes the session's connection, if it has one, which publishes its will.
struct Expel {
  std::string client;
  std::string user;
  /// Also ends the session, and drops its backlog.
  bool erase = false;
  /// Does nothing unless the client has been away for this long.
  std::optional<Duration> away_for{};
  void serialize(auto& archive) { archive(client, user, erase, away_for); }
};

/// From an administrator: removes the topic's retained message.
struct DropRetained {
  std::string topic;
  void serialize(auto& archive) { archive(topic); }
};

using SessionStoreStep =
    std::variant<Greet, Attach, Detach, AddFilter, RemoveFilter, Relay, FreePacket, Advance,
                 WillsCarried, Forfeit, Expel, DropRetained>;

/// Waits for news of the lease owner's connections. Its answer is `SessionStoreNews`.
struct WatchSessionStore {
  LeaseOwnerId lease_owner;
  SessionStoreVersion since;
  void serialize(auto& archive) { archive(lease_owner, since); }
};

struct SessionStoreNotice {
  enum class Kind : std::uint8_t { messages, taken_over, expelled };

  ConnectionId connection;
  Kind kind = Kind::messages;
  void serialize(auto& archive) { archive(connection, kind); }
};

struct SessionStoreNews {
  SessionStoreVersion version;
  /// The lease owner has lost the connections that it attached before this.
  SessionStoreVersion began;
  /// The session store has lost contact with the front end, which must send `Greet`.
  bool missed = false;
  std::vector<SessionStoreNotice> notices{};
  void serialize(auto& archive) { archive(version, began, missed, notices); }
};

/// Reads the backlogs of several connections. Its answer is `Pulled`.
struct Pull {
  struct Want {
    ConnectionId connection;
    Serial from;
    /// How many more messages the client may have unacknowledged.
    std::uint32_t window = 0;
    void serialize(auto& archive) { archive(connection, from, window); }
  };

  SessionStoreVersion at_least;
  /// The first is served first.
  std::vector<Want> wants;
  void serialize(auto& archive) { archive(at_least, wants); }
};

/// A message as a session store keeps it.
struct SessionStoreRecord {
  MessageView message;
  Qos qos = Qos::at_most_once;
  std::optional<WallTime> expires{};
  void serialize(auto& archive) { archive(message, qos, expires); }
};

struct Pulled {
  struct Item {
    Serial serial;
    /// The same on every connection.
    PacketId packet = 0;
    /// A place in `records`. Nothing if the message is not to be sent: a retained one that has been
    /// replaced, or one that a salvage has lost.
    std::optional<std::uint32_t> record{};
    /// The message goes out with the lower of this and its own.
    Qos qos = Qos::at_most_once;
    bool retain = false;
    /// See `Advance::Stage`.
    bool received = false;
    std::vector<std::uint32_t> identifiers{};
    void serialize(auto& archive) {
      archive(serial, packet, record, qos, retain, received, identifiers);
    }
  };
  struct Share {
    std::vector<Item> items;
    /// The backlog has more items after these.
    bool more = false;
    void serialize(auto& archive) { archive(items, more); }
  };

  /// One for each want.
  std::vector<Share> shares;
  /// Each is an encoded `SessionStoreRecord`.
  std::vector<Bytes> records{};
  void serialize(auto& archive) { archive(shares, records); }
};

/// The most in one page of sessions, or of retained messages.
inline constexpr std::uint32_t kMaxSessionStorePage = 1000;

/// For an administrator: sessions in the order of their client ids, and then of their users. Its
/// answer is a `SessionPage`.
struct ListSessions {
  /// What the client ids start with.
  std::string prefix{};
  /// Only those whose client id is the `prefix`, and with their filters.
  bool exact = false;
  /// The `next` of the page before, or empty.
  std::string from{};
  std::uint32_t count = kMaxSessionStorePage;
  void serialize(auto& archive) { archive(prefix, exact, from, count); }
};

struct SessionReport {
  std::string client;
  std::string user;
  /// The node that has its connection. Zero while the client is away.
  NodeId node{};
  Duration away_for{};
  /// Nothing while the client is connected, and if the session never expires.
  std::optional<Duration> expires_in{};
  /// The messages that wait or are in flight, and those dropped at the operator's limit.
  std::uint64_t backlog = 0;
  std::uint64_t dropped = 0;
  std::uint32_t subscriptions = 0;
  std::optional<std::string> will_topic{};
  /// Empty unless the request was `exact`.
  std::map<std::string, Terms> filters{};
  void serialize(auto& archive) {
    archive(client, user, node, away_for, expires_in, backlog, dropped, subscriptions, will_topic,
            filters);
  }
};

/// A page may be short or empty though more follow.
struct SessionPage {
  std::vector<SessionReport> sessions;
  /// Nothing at the end.
  std::optional<std::string> next{};
  void serialize(auto& archive) { archive(sessions, next); }
};

/// For an administrator: retained messages in the order of their topics. Its answer is a
/// `RetainedPage`.
struct ListRetained {
  std::string filter = "#";
  /// The `next` of the page before, or empty.
  std::string from{};
  std::uint32_t count = kMaxSessionStorePage;
  void serialize(auto& archive) { archive(filter, from, count); }
};

/// A page may be short or empty though more follow.
struct RetainedPage {
  /// Each is an encoded `SessionStoreRecord`.
  std::vector<Bytes> records;
  /// Nothing at the end.
  std::optional<std::string> next{};
  void serialize(auto& archive) { archive(records, next); }
};

/// Its answer is `SessionCounts`.
struct GetSessionCounts {};

using SessionStoreQuery =
    std::variant<WatchSessionStore, Pull, ListSessions, ListRetained, GetSessionCounts>;

/// The topic filter within a session's filter, which may name a shared group. Nothing for a queue,
/// or for a group whose name is not valid.
inline std::optional<std::string_view> topic_filter_of(std::string_view filter) {
  if (filter.starts_with(kQueuePrefix)) return std::nullopt;
  if (!filter.starts_with(kSharePrefix)) return filter;
  filter.remove_prefix(kSharePrefix.size());
  const std::size_t end = filter.find_first_of("/+#");
  if (end == 0 || end == std::string_view::npos || filter[end] != '/') return std::nullopt;
  return filter.substr(end + 1);
}

}  // namespace weir::wire
