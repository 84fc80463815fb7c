#pragma once

// The commands and queries of a namespace's session store: the partition that keeps its MQTT
// sessions, their backlogs and its retained messages.
//
// A native publish is as for a stream. Any other command is `kConsumerMark` and a run of
// `SessionStoreStep`, and comes from a front end, which is the lease owner of its connections. Each
// step's result begins with a `SessionStoreStatus`.

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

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
  nothing,  ///< There is no such filter, packet or message.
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
  void serialize(auto& archive) { archive(qos, no_local, retain_as_published, identifier); }
};

/// Says that a front end is alive, which ends its grace period.
struct Greet {
  LeaseOwnerId lease_owner;
  void serialize(auto& archive) { archive(lease_owner); }
};

/// Gives the client's session to this connection. If it is done, `Attached` follows.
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
  void serialize(auto& archive) {
    archive(connection, lease_owner, client, user, clean, expiry_seconds, will, will_delay_seconds);
  }
};

struct Attached {
  bool resumed = false;
  SessionStoreVersion version;
  /// Backlog items below this serial may have been sent before.
  Serial sent;
  /// The session's filters that name queues.
  std::map<std::string, Terms> queues;
  void serialize(auto& archive) { archive(resumed, version, sent, queues); }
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
    sent,      ///< This message and all before it. Those of QoS 0 are then finished.
    received,  ///< The client has it, and only the release of its packet's id is left.
    finished,
  };

  ConnectionId connection;
  Serial serial;
  Stage stage = Stage::finished;
  void serialize(auto& archive) { archive(connection, serial, stage); }
};

/// The wills up to this one have reached the streams, queues and native subscribers.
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

using SessionStoreStep = std::variant<Greet, Attach, Detach, AddFilter, RemoveFilter, Relay,
                                      FreePacket, Advance, WillsCarried, Forfeit>;

/// Waits for news of the lease owner's connections. Its answer is `SessionStoreNews`.
struct WatchSessionStore {
  LeaseOwnerId lease_owner;
  SessionStoreVersion since;
  void serialize(auto& archive) { archive(lease_owner, since); }
};

struct SessionStoreNotice {
  enum class Kind : std::uint8_t { messages, taken_over, overflowed };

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

/// What a backlog holds of a message.
struct BacklogItem {
  /// The offset of the message's `SessionStoreRecord` in the session store's files.
  Offset offset;
  Qos qos = Qos::at_most_once;
  bool retain = false;
  bool received = false;
  std::vector<std::uint32_t> identifiers{};
  void serialize(auto& archive) { archive(offset, qos, retain, received, identifiers); }
};

struct SessionStoreRecord {
  MessageView message;
  std::optional<PartitionTime> expires{};
  void serialize(auto& archive) { archive(message, expires); }
};

struct Pulled {
  struct Share {
    std::vector<std::pair<Serial, BacklogItem>> items;
    /// The backlog has more items after these.
    bool more = false;
    void serialize(auto& archive) { archive(items, more); }
  };

  PartitionTime time;
  /// One for each want.
  std::vector<Share> shares;
  /// The encoded `SessionStoreRecord` of each item, once.
  std::map<Offset, Bytes> records{};
  void serialize(auto& archive) { archive(time, shares, records); }
};

/// Waits for wills that are this lease owner's to carry. Its answer is `DueWills`.
struct AwaitWills {
  LeaseOwnerId lease_owner;
  void serialize(auto& archive) { archive(lease_owner); }
};

/// The oldest few, each an encoded `Publication`.
using DueWills = std::map<SessionStoreVersion, Bytes>;

using SessionStoreQuery = std::variant<WatchSessionStore, Pull, AwaitWills>;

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
