#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/node/cluster/catalog_view.h"
#include "core/node/cluster/latest_bindings.h"
#include "core/node/replicas.h"
#include "core/routing/filter_index.h"

namespace weir::node {

/// Carries the records of the partitions that this node leads to the destinations that are bound
/// to their topics, and takes other partitions' records in. See core/partition/outbox.h.
class Shipper {
 public:
  struct Events {
    /// Sends to any node, including this one. The frame may be lost.
    std::function<void(NodeId, PeerFrame::Body)> send;
    /// Gives messages to live subscribers.
    std::function<void(const wire::LiveBatch&)> fan_out;
  };

  Shipper(const partition::Context& context, const CatalogView& view, const Replicas& replicas,
          LatestBindings& latest_bindings, Events events);

  /// This node leads the group, and its outbox is not empty.
  void wake(GroupId group);
  void tick();
  void on_offered(NodeId from, const BatchOffered& offered);
  void on_taken(const BatchTaken& taken);
  void on_sought(NodeId from, const IdsSought& sought);
  void on_found(const IdsFound& found);

 private:
  /// Some records, which are offered until all their receivers have them.
  struct Round {
    std::vector<partition::OutboxRecord> records{};
    /// The latest bindings after the records were read. Nothing until both are known.
    std::optional<CatalogVersion> bindings{};
    MonotonicTime next_offer{};
    int offers = 0;
    /// A receiver has had no room for them.
    bool refused = false;
    /// No receiver has taken anything since the last offer.
    bool awaited = false;
    /// Whether a partition remembers the id of a record whose key has moved away from it.
    std::map<std::pair<PartitionId, partition::RecordNumber>, bool> known_ids{};
  };
  /// How far some destinations have come.
  struct Cursor {
    /// They have all records up to this one.
    partition::RecordNumber after;
    std::optional<Round> round{};
    /// When to read again after a failure.
    MonotonicTime next_read{};
    Lifetime lifetime{};
  };
  struct Source {
    /// The cursors start again when the bindings change.
    CatalogVersion bindings;
    /// Each destination that has fallen behind has a cursor under its name. The others share the
    /// main cursor, whose name is empty.
    std::map<std::string, Cursor> cursors;
    std::map<PartitionId, partition::RecordNumber> taken;
    partition::RecordNumber fanned_out;
    /// For the next `Shipped`.
    std::set<partition::RecordNumber> spent;
  };
  struct Recipient {
    const std::string* destination = nullptr;
    const catalog::Partition* partition = nullptr;
    partition::OutboxBatch batch;
    IdsSought sought{};
    /// Its next record waits until other partitions have been asked for the id.
    bool held = false;
  };
  using Recipients = std::map<PartitionId, Recipient>;
  /// A namespace's bindings. Each target is a place in `names`.
  struct Bindings {
    routing::FilterIndex index;
    std::vector<wire::DestinationName> names;
  };

  /// Null unless this node may ship the group's records.
  [[nodiscard]] partition::Replica* shipping(GroupId group) const;
  void advance_woken();
  void advance(partition::Replica& replica, Source& source, const wire::DestinationName& name);
  /// Reads, offers or ends the cursor's round.
  void advance(const partition::Replica& replica, Source& source, const wire::DestinationName& name,
               const std::string& cursor_name);
  void read(const partition::Replica& replica, Cursor& cursor);
  void offer(const partition::Replica& replica, Round& round, Recipients recipients);
  void fan_out(Source& source, const std::string& namespace_name, const Round& round);
  const Bindings& bindings_in(const std::string& namespace_name);
  /// The destinations that are bound to the topic, other than the source's own.
  std::vector<const wire::DestinationName*> bound_to(const wire::DestinationName& source,
                                                     std::string_view topic);
  /// The cursor's partitions that lack records of its round, each with what it lacks.
  Recipients lacking(const partition::Replica& replica, const Source& source,
                     const wire::DestinationName& name, const std::string& cursor_name);
  /// Adds the record's shares for one destination to those of its partitions that lack them.
  void share_out(const partition::Replica& replica, const Source& source, const Round& round,
                 const partition::OutboxRecord& record, const catalog::Owner& bound,
                 Recipients& recipients);
  /// Null if the round that goes to this partition is over.
  Round* round_for(GroupId source, PartitionId receiver);
  void answer(NodeId to, GroupId from, GroupId receiver, PartitionId source,
              partition::RecordNumber wanted);

  const partition::Context& context_;
  const CatalogView& view_;
  const Replicas& replicas_;
  LatestBindings& latest_bindings_;
  Events events_;
  std::map<GroupId, Source> sources_;
  std::set<GroupId> woken_;
  /// By namespace, as of the version `indexed_`.
  std::map<std::string, Bindings> bindings_;
  CatalogVersion indexed_;
  ProducerId publisher_{context_.environment.random.next()};
  ProducerSequence live_sequence_;
  Deferred advance_;
  Lifetime lifetime_;
};

}  // namespace weir::node
