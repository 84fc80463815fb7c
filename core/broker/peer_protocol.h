#pragma once

// What one node sends on its link to another, after the handshake. Nothing but pings comes back:
// each direction has a link of its own.

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "core/machines/catalog/catalog.h"
#include "core/machines/stream/store.h"
#include "core/partition/messages.h"

namespace weir::broker {

/// Sent every tick. A node that has a newer catalog answers with it.
struct Heartbeat {
  CatalogVersion version;
  /// How long ago this version was known to be the latest. Absent if it never was.
  std::optional<Duration> age;
  bool disk_full = false;
  void serialize(auto& archive) { archive(version, age, disk_full); }
};

/// A subscription, as the whole cluster knows it.
struct Interest {
  SubscriptionId id;
  std::string namespace_name;
  std::vector<std::string> filters;
  std::string share;
  void serialize(auto& archive) { archive(id, namespace_name, filters, share); }
};

/// Sent when the sender's subscriptions change, and every tick while it has any.
struct InterestNews {
  /// `added` is all that it has.
  bool whole = false;
  std::vector<Interest> added{};
  std::vector<SubscriptionId> removed{};
  /// The sum of all their ids.
  std::uint64_t sum = 0;
  void serialize(auto& archive) { archive(whole, added, removed, sum); }
};

struct InterestReply {
  std::vector<SubscriptionId> added;
  /// The sums differ, so the whole is wanted.
  bool lost = false;
  void serialize(auto& archive) { archive(added, lost); }
};

/// A feed, for some of the receiver's subscriptions.
struct LiveMessages {
  /// Where stretches of whole messages begin and end.
  using Stretches = std::vector<std::pair<std::uint32_t, std::uint32_t>>;

  ProducerId publisher;
  ProducerSequence sequence;
  /// Empty if the link could not carry them, which ends those subscriptions.
  Bytes messages;
  std::map<SubscriptionId, Stretches> picks{};
  void serialize(auto& archive) { archive(publisher, sequence, messages, picks); }
};

/// From a queue's leader to each member of a group that is to have its dead letters.
struct LettersOffered {
  GroupId from;
  GroupId to;
  stream::Letters letters;
  void serialize(auto& archive) { archive(from, to, letters); }
};

/// The partition has applied the queue's letters up to `last`. Any replica's word counts.
struct LettersTaken {
  GroupId queue;
  PartitionId partition;
  stream::LetterNumber last;
  void serialize(auto& archive) { archive(queue, partition, last); }
};

/// Sent every tick by a node that is stopping, so that it is given nothing to lead.
struct Leaving {
  void serialize(auto& /*archive*/) {}
};

struct PeerFrame {
  using Body = std::variant<Heartbeat, catalog::Catalog, partition::Envelope, InterestNews,
                            InterestReply, LiveMessages, LettersOffered, LettersTaken, Leaving>;

  /// The sender's. Zero until it is part of one.
  ClusterId cluster;
  Body body;
  void serialize(auto& archive) { archive(cluster, body); }
};

/// An earlier node skips the word of a lull, and would take the silence for the loss of its leader.
inline constexpr std::uint32_t kFirstVersionWithLulls = 3;

/// The first version of the protocol that has this frame. A node that does not know a frame cannot
/// decode it, and ends the link.
inline std::uint32_t version_of(const PeerFrame::Body& body) {
  return std::holds_alternative<Leaving>(body) ? 2 : 1;
}

}  // namespace weir::broker
