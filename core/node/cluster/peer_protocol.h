#pragma once

// What one node sends on its link to another, after the handshake. Nothing but pings comes back:
// each direction has a link of its own.

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "core/machines/catalog/delta.h"
#include "core/partition/messages.h"
#include "core/partition/outbox.h"

namespace weir::node {

/// The health of a node's disk.
struct Condition {
  bool disk_full = false;
  Duration sync_time{};
  /// The groups in which the node has lost its replica, and wants another.
  std::vector<GroupId> lost{};
  /// Its disk has been full for as long as a node may be down.
  bool stays_full = false;
  void serialize(auto& archive) { archive(disk_full, sync_time, lost, stays_full); }
};

/// Sent every tick. A node that has a newer catalog answers with it.
struct Heartbeat {
  CatalogVersion version;
  /// How long ago this version was known to be the latest. Absent if it never was.
  std::optional<Duration> age;
  Condition condition{};
  /// How far the sender has seen the receiver's log come.
  storage::Witnessed seen{};
  /// Whether a `CatalogDelta` will do in place of the whole catalog.
  bool takes_deltas = false;
  void serialize(auto& archive) { archive(version, age, condition, seen, takes_deltas); }
};

struct CatalogDelta {
  catalog::Delta delta;
  /// Of the catalog that must result.
  Digest digest;
  void serialize(auto& archive) { archive(delta, digest); }
};

/// To a voter of the catalog's group. See `LatestBindings`.
struct BindingsQuestion {
  GroupId group;
  std::uint64_t round = 0;

  friend bool operator==(const BindingsQuestion&, const BindingsQuestion&) = default;
  void serialize(auto& archive) { archive(group, round); }
};

struct BindingsAnswer {
  BindingsQuestion question;
  CatalogVersion bindings;
  void serialize(auto& archive) { archive(question, bindings); }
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
  /// `added` lists all of the sender's subscriptions.
  bool whole = false;
  std::vector<Interest> added{};
  std::vector<SubscriptionId> removed{};
  /// The sum of the ids of all the sender's subscriptions, by which a lost change shows.
  std::uint64_t sum = 0;
  void serialize(auto& archive) { archive(whole, added, removed, sum); }
};

struct InterestReply {
  std::vector<SubscriptionId> added;
  /// The sums differ, so the sender of the news is to send its whole list.
  bool lost = false;
  void serialize(auto& archive) { archive(added, lost); }
};

/// A live batch, for some of the receiver's subscriptions.
struct LiveMessages {
  /// Where stretches of whole messages begin and end.
  using Stretches = std::vector<std::pair<std::uint32_t, std::uint32_t>>;

  ProducerId publisher;
  ProducerSequence sequence;
  /// Empty if the link could not carry the messages, which ends the picked subscriptions.
  Bytes messages;
  std::map<SubscriptionId, Stretches> picks{};
  void serialize(auto& archive) { archive(publisher, sequence, messages, picks); }
};

/// From a source's leader to each member of a group that is to have its records.
struct BatchOffered {
  GroupId from;
  GroupId to;
  partition::OutboxBatch batch;
  void serialize(auto& archive) { archive(from, to, batch); }
};

/// The receiver has applied the source's records up to `last`. The answer of any one replica
/// suffices.
struct BatchTaken {
  GroupId source;
  PartitionId receiver;
  partition::RecordNumber last;
  /// It had no room for the rest of the offer.
  bool full = false;
  void serialize(auto& archive) { archive(source, receiver, last, full); }
};

/// From a source's leader to each member of a group, before records whose ids count go to a newer
/// partition of its stream. Only the leader answers, once it knows that there are this many.
struct IdsSought {
  GroupId from;
  Route to;
  std::uint32_t partitions = 0;
  std::map<partition::RecordNumber, std::string> ids{};
  void serialize(auto& archive) { archive(from, to, partitions, ids); }
};

struct IdsFound {
  GroupId source;
  PartitionId receiver;
  /// Whether the receiver remembers each record's id. One that it could not look up is left out.
  std::map<partition::RecordNumber, bool> known{};
  void serialize(auto& archive) { archive(source, receiver, known); }
};

/// Sent every tick by a node that is stopping, so that it is given nothing to lead.
struct Leaving {};

struct PeerFrame {
  using Body = std::variant<Heartbeat, catalog::Catalog, partition::Envelope, InterestNews,
                            InterestReply, LiveMessages, BatchOffered, BatchTaken, Leaving,
                            BindingsQuestion, BindingsAnswer, CatalogDelta, IdsSought, IdsFound>;

  /// The sender's cluster. Zero until the sender is part of one.
  ClusterId cluster;
  Body body;
  /// How far the sender's log is durable. The run is left out, as its greeting gave that.
  LogMark mark{};
  void serialize(auto& archive) { archive(cluster, body, mark); }
};

}  // namespace weir::node
