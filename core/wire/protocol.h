#pragma once

// The native protocol (docs/formats.md). It grows only as core/base/archive.h allows.

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "core/base/archive.h"
#include "core/base/ids.h"
#include "core/base/secrets.h"
#include "core/wire/cluster_map.h"
#include "core/wire/live.h"
#include "core/wire/nodes.h"

namespace weir::wire {

inline constexpr std::uint32_t kOldestVersion = 4;
inline constexpr std::uint32_t kNewestVersion = 4;
inline constexpr std::string_view kMagic = "weir";

/// The limit of a frame until the handshake is over.
inline constexpr std::size_t kMaxHandshakeBytes = std::size_t{64} << 10U;
/// The limit of a frame that a node sends.
inline constexpr std::size_t kMaxNodeFrameBytes = std::size_t{256} << 20U;
/// No batch of several messages is larger.
inline constexpr std::size_t kMaxBatchBytes = std::size_t{1} << 20U;
/// The most messages in a write with `ids_in_run`, whose receipt may have to name each.
inline constexpr std::size_t kMaxMessagesWithIds = 4096;
/// How far a producer's sequence may run ahead of its floor.
inline constexpr std::size_t kMaxProducerWindow = 64;
/// The longest id, and the longest name of a stream or a namespace.
inline constexpr std::size_t kMaxNameBytes = 255;
/// A node holds no request for longer, whatever wait it asks for.
inline constexpr Duration kMaxWait = std::chrono::seconds(30);

inline constexpr std::size_t kMaxNodes = 255;
inline constexpr std::string_view kAllNamespaces = "*";
/// A node's certificate names it by this and its id.
inline constexpr std::string_view kNodeNamePrefix = "node-";

inline std::string certified_name(NodeId node) {
  return fmt::format("{}{}", kNodeNamePrefix, node);
}

struct UserClaim {
  std::string name;
  void serialize(auto& archive) { archive(name); }
};

/// Who a node says that it is. See core/node/cluster/gate.h.
struct NodeClaim {
  NodeId node;
  /// Its public key.
  std::string key;
  /// Zero if the node has never been part of one.
  ClusterId cluster{};
  /// How many of the cluster's secrets it knows.
  std::uint64_t era = 0;
  void serialize(auto& archive) { archive(node, key, cluster, era); }
};

/// The first frame of whoever dialled. It holds no secret.
struct Hello {
  std::string magic;
  std::uint32_t oldest_version = 0;
  std::uint32_t newest_version = 0;
  /// From a node. After the welcome, its frames are those of core/node/cluster/peer_protocol.h.
  std::optional<PeerIdentity> peer{};
  std::optional<UserClaim> user{};
  /// Empty unless the dialler has a password or a key to prove, and so wants a `Challenge`.
  std::string nonce{};
  /// From a peer, or from a node's front end.
  std::optional<NodeClaim> node{};
  /// The peer does not know whom it has dialled. It sends no frames, and asks to be dialled back.
  bool knocks = false;
  void serialize(auto& archive) {
    archive(magic, oldest_version, newest_version, peer, user, nonce, node, knocks);
  }
};

inline Hello hello() { return {std::string(kMagic), kOldestVersion, kNewestVersion}; }

struct Proof {
  /// That the sender has the password, or the private key.
  std::string of_secret{};
  /// From a node: that it knows the cluster's secret of this era. Empty if it does not.
  std::uint64_t era = 0;
  std::string of_era{};
  void serialize(auto& archive) { archive(of_secret, era, of_era); }
};

/// Answered by `Proof`. A user gets another, after the welcome, if its password's hash has changed.
struct Challenge {
  std::string nonce;
  /// For a user: how its hash was made. The salt is empty if the node knows of no users.
  std::string salt{};
  Stretching stretching{};
  /// For a node: the listener's own claim and proof.
  std::optional<NodeClaim> node{};
  Proof proof{};
  void serialize(auto& archive) { archive(nonce, salt, stretching, node, proof); }
};

struct Welcome {
  std::uint32_t version = 0;
  NodeId node;
  std::uint64_t max_frame_bytes = 0;
  /// The node's public key, by which an administrator admits it.
  std::string key{};
  void serialize(auto& archive) { archive(version, node, max_frame_bytes, key); }
};

/// The last frame of a connection that is refused.
struct Goodbye {
  Error why;
  void serialize(auto& archive) { archive(why); }
};

/// A sign of life. A node sends these only while it hears the other side.
struct Ping {};

/// Answered by `MapReply`, once the node's catalog has reached `at_least` or the wait is over.
struct GetMap {
  /// Empty means the user's home.
  std::string namespace_name;
  CatalogVersion known;
  CatalogVersion at_least;
  Duration wait{};
  void serialize(auto& archive) { archive(namespace_name, known, at_least, wait); }
};

struct ProducerStamp {
  ProducerId id;
  ProducerSequence sequence;
  /// The producer has no more use for anything below this: it has the receipt, or has given up.
  ProducerSequence floor;
  void serialize(auto& archive) { archive(id, sequence, floor); }
};

/// What the index of an effect is, which decides how long its receipt is kept.
enum class Numbering : std::uint8_t {
  /// The offset of a message that is being handled. Kept until the floor has passed it.
  by_position,
  /// A link in a chain: each effect must begin at the `next` of the one before, and the first of a
  /// generation at 0. Any other is rejected with the sender's `Chain`. Only the latest
  /// `kLatestEffects` are kept.
  chained,
  /// Only in entries of version 1: any number that grows. The latest `kLatestEffects` are kept, and
  /// the floor follows.
  rising,
  /// As `by_position`, for an MQTT session, which may be gone for good before its floor has moved.
  by_session,
};

inline constexpr std::size_t kLatestEffects = 8;

/// How far the sender of `chained` effects has come.
struct Chain {
  std::uint64_t generation = 0;
  /// The index of its oldest effect that still has a receipt.
  Offset oldest;
  Offset next;
  /// No effect of this generation has been forgotten.
  bool whole = false;
  void serialize(auto& archive) { archive(generation, oldest, next, whole); }
};

/// Counts what a partition has put in its outbox, from 1.
using RecordNumber = Number<struct RecordNumberTag>;

/// Names something that a handler sends, by the message that it is handling. The first to arrive
/// stands, and a repeat gets its receipt whatever its bytes. That receipt does not age.
struct Effect {
  /// A hash of the tracked partition and the consumer's name.
  std::uint64_t consumer = 0;
  std::uint64_t generation = 0;
  std::uint8_t segment = 0;
  /// A position that the consumer has stored for the segment. What lies below is forgotten, and is
  /// rejected as `expired` if it comes again.
  Offset floor;
  Offset index;
  /// A hash of the handler and the send's number.
  std::uint64_t send = 0;
  /// With any numbering but `by_position`, the sender is a client of a front end, and `consumer` is
  /// a hash of that client's id.
  Numbering numbering = Numbering::by_position;
  /// A hash of a `chained` effect's command. Some senders give up on one and use its index again.
  std::uint32_t content = 0;
  /// Set by the node if the sender is a user: a hash of the user's name and `consumer`, under which
  /// the effect is kept, so that no user's effects can pass for another's.
  std::uint64_t owner = 0;
  /// Where the `chained` effect after this one begins.
  std::optional<Offset> next{};
  /// The chain may have begun in a partition that has been deleted. If this one does not know the
  /// sender, it takes any index.
  bool resumes = false;

  [[nodiscard]] bool keeps_latest() const {
    return numbering == Numbering::chained || numbering == Numbering::rising;
  }
  void serialize(auto& archive) {
    archive(consumer, generation, segment, floor, index, send, numbering, content, owner, next,
            resumes);
  }
};

/// Answered by `Written`, `Gap` or `Expired`.
struct Write {
  Route route;
  ProducerStamp producer;
  std::optional<std::string> id;
  /// A time that the partition had reached before the first try. The same in every retry.
  PartitionTime first_try;
  /// The bindings that chose this partition, if any did.
  std::optional<CatalogVersion> bindings;
  Bytes command;
  /// The publisher also sends these messages to live subscribers. If this is false and one of them
  /// has a subscriber, the answer is `FanoutNeeded`.
  bool fanned_out = false;
  /// Applies nothing. The answer is the receipt of an earlier try, or else one that is `withdrawn`,
  /// and then no try of this request, or of those sent behind it, ever takes effect.
  bool withdraw = false;
  /// The leases and claims of this lease owner in the partition last as long as this connection.
  std::optional<LeaseOwnerId> lease_owner{};
  std::optional<Effect> effect{};
  /// The command is a run of messages, and each that has an id is stored once under that id.
  bool ids_in_run = false;
  /// The command is a run of messages of one topic. Once it is stored, the partition ships it to
  /// the other destinations that are bound to the topic. Any one try may ask for this.
  bool forward = false;
  /// Set by the node, for a schedule: the filters within which the sender may publish, unless that
  /// is everywhere. Only the partition knows the topic of a timer that is named by its id.
  std::optional<std::vector<std::string>> topics{};
  /// Unless zero, the number of partitions among which this one was chosen. A stream that knows
  /// that it has more stores nothing.
  std::uint32_t partitions = 0;
  /// Only repeats are answered as ever. Anything new is rejected as `not_found`, and forgotten.
  bool looks_back = false;
  void serialize(auto& archive) {
    archive(route, producer, id, first_try, bindings, command, fanned_out, withdraw, lease_owner,
            effect, ids_in_run, forward, topics, partitions, looks_back);
  }
};

/// Asks for nothing but the partition's time.
struct TimeQuery {};

/// Its answer is an optional `Receipt`.
struct ReceiptQuery {
  std::string id;
  void serialize(auto& archive) { archive(id); }
};

/// Is held for the query's whole wait, and only shows that its lease owner is alive.
struct KeepAlive {};

/// Its answer is an optional `Receipt`.
struct EffectQuery {
  Effect effect;
  void serialize(auto& archive) { archive(effect); }
};

/// Its answer is `Shipping`. It waits until the record has been shipped, or a full queue keeps it.
struct AwaitShipping {
  RecordNumber record;
  /// Waits only until `Shipping::behind` is known.
  bool briefly = false;
  void serialize(auto& archive) { archive(record, briefly); }
};

struct Shipping {
  /// Every destination that is bound to the record has it.
  bool done = false;
  /// Otherwise, if only queues that have no room lack it, the name of one.
  std::string full_queue{};
  /// If there are any, no destination but these lacks the record.
  std::vector<std::string> behind{};
  void serialize(auto& archive) { archive(done, full_queue, behind); }
};

/// Answered by `Answer`. A body of bytes is for the partition's machine.
struct Query {
  Route route;
  std::variant<TimeQuery, ReceiptQuery, Bytes, KeepAlive, EffectQuery, ListKeys, AwaitShipping>
      body;
  /// How long to hold back an answer that would be empty.
  Duration wait{};
  /// As in a `Write`.
  std::optional<LeaseOwnerId> lease_owner{};
  void serialize(auto& archive) { archive(route, body, wait, lease_owner); }
};

/// Answered by `NodeReport`.
struct GetStatus {};

/// Answered by `Answer`, with the key that the program gives for a command or a query.
struct GetKey {
  Fingerprint program;
  bool query = false;
  Bytes body;
  void serialize(auto& archive) { archive(program, query, body); }
};

/// Answered by `Answer`, with a list of `UserInfo`.
struct GetUsers {};

/// For a backup: part of a partition's snapshot, or of a file that the snapshot names. The question
/// is a `partition::Question`, and the `Answer` holds a `partition::TransferPart`. A snapshot at
/// index zero is one with everything that was acknowledged before, and only the leader has that.
struct GetCopy {
  Route route;
  Bytes question;
  void serialize(auto& archive) { archive(route, question); }
};

using RequestBody = std::variant<GetMap, Write, Query, GetStatus, GetKey, GetUsers, LiveBatch,
                                 Subscribe, Receive, Unsubscribe, GetCopy>;

struct MapReply {
  ClusterId cluster;
  CatalogVersion version;
  /// Whether the node has had news of the catalog lately.
  bool fresh = false;
  /// Absent unless it is newer than the one the client knows.
  std::optional<ClusterMap> map;
  void serialize(auto& archive) { archive(cluster, version, fresh, map); }
};

/// A message of a run that was not stored, because its id had come before.
struct Repeat {
  /// Counts the run's messages from 0.
  std::uint32_t position = 0;
  /// As in the receipt that the id got, unless the result is a conflict.
  Epoch epoch;
  std::variant<std::string, Error> result;
  void serialize(auto& archive) { archive(position, epoch, result); }
};

/// The result of a request. It never changes, but for `forwarded`.
struct Receipt {
  Sequence sequence;
  Epoch epoch;
  /// The machine's result, or its reason for rejecting the command.
  std::variant<std::string, Error> result;
  /// In order. The result is for the run without these.
  std::vector<Repeat> repeats{};
  /// For an effect that is out of turn, unless its sender is unknown.
  std::optional<Chain> chain{};
  /// The run in the outbox. Zero until a try has asked to `forward` it.
  RecordNumber forwarded{};
  /// For an effect on a state, the version of the program whose encoding the result has.
  std::uint32_t version = 0;

  [[nodiscard]] bool withdrawn() const {
    const auto* reason = std::get_if<Error>(&result);
    return sequence == Sequence() && reason != nullptr && reason->code == ErrorCode::superseded;
  }
  void serialize(auto& archive) {
    archive(sequence, epoch, result, repeats, chain, forwarded, version);
  }
};

struct Written {
  Receipt receipt;
  bool replayed = false;
  PartitionTime time{};
  void serialize(auto& archive) { archive(receipt, replayed, time); }
};

struct Answer {
  Bytes body;
  PartitionTime time;
  void serialize(auto& archive) { archive(body, time); }
};

// Each of the next six says that this try changed nothing. So does an `Error`, unless its code is
// `unknown_outcome`. None says anything about earlier tries.

/// The route is not the partition's, or not yet.
struct Moved {
  std::optional<Route> hint;
  void serialize(auto& archive) { archive(hint); }
};

struct NotLeader {
  NodeId leader;  ///< Zero if unknown.
  void serialize(auto& archive) { archive(leader); }
};

struct StaleBindings {};

struct FanoutNeeded {};

/// An earlier sequence of this producer has not arrived.
struct Gap {};

/// The first try is older than the partition's receipts.
struct Expired {
  PartitionTime time;
  void serialize(auto& archive) { archive(time); }
};

using ResponseBody =
    std::variant<Error, MapReply, Written, Answer, NodeReport, Moved, NotLeader, StaleBindings, Gap,
                 Expired, FanoutNeeded, LiveBatchTaken, Subscribed, Received>;

using RequestId = Number<struct RequestIdTag>;

struct Request {
  RequestId id;
  RequestBody body;
  void serialize(auto& archive) { archive(id, body); }
};

/// Responses come in any order.
struct Response {
  RequestId id;
  ResponseBody body;
  void serialize(auto& archive) { archive(id, body); }
};

using Frame = std::variant<Hello, Welcome, Goodbye, Ping, Request, Response, Challenge, Proof>;

/// Is encoded as the `Frame` of a `Request` or a `Response`, and refers to its arguments.
template <class Body>
auto frame_of(const RequestId& id, const Body& body) {
  constexpr std::size_t kIndex = std::is_same_v<Body, RequestBody> ? 4 : 5;
  return std::pair(kIndex, fields_of<std::variant_alternative_t<kIndex, Frame>>(id, body));
}

}  // namespace weir::wire
