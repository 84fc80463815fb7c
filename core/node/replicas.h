#pragma once

#include <boost/container/flat_map.hpp>

#include <functional>
#include <map>
#include <memory>

#include "core/machines/catalog/catalog.h"
#include "core/partition/replica.h"
#include "core/storage/recovery.h"
#include "core/storage/spill.h"
#include "weir/program.h"

namespace weir::node {

/// The replicas on this node. They come and go as the stored catalog says, and only so: a replica
/// that was deleted on any weaker word could be made again, without its votes.
class Replicas {
 public:
  using Table = boost::container::flat_map<GroupId, std::unique_ptr<partition::Replica>>;

  struct Events {
    /// A replica of the catalog has applied more, or has been lost.
    Callback catalog_applied;
    std::function<void(GroupId, const Error& why)> lost;
  };

  Replicas(const partition::Context& context, Member self, Duration scrub_interval, Events events);

  Result<void> recover(const storage::Recovered& recovered);
  /// Fails if a new replica needs a program that this node lacks.
  Result<void> reconcile(const catalog::Catalog& catalog);
  /// Tells each replica its rules. This need not wait for the catalog to be stored.
  void instruct(const catalog::Catalog& catalog);
  void tick();
  /// Sets the replica aside if it has found a fault in itself.
  void review(partition::Replica& replica);
  /// Takes the checkpoints that the log needs, in turn and a few at a time, so that their syncs
  /// do not crowd out the log's.
  void take_checkpoints();

  /// Null if this node has no such replica.
  [[nodiscard]] partition::Replica* find(GroupId group) const;
  /// The catalog's replicas on this node. There are two while the catalog moves between groups that
  /// both have this node.
  [[nodiscard]] std::vector<partition::Replica*> of_catalog() const;
  /// The groups in which this node is a member and cannot use its replica, as `Replica::fault`
  /// says. Their files stay until the catalog no longer names them.
  [[nodiscard]] const std::map<GroupId, Error>& lost() const { return lost_; }
  [[nodiscard]] const Table& all() const { return replicas_; }

 private:
  [[nodiscard]] Callback on_applied(GroupId group) const;
  void scrub();
  void lose(GroupId group, const Error& why);
  void remove_files(GroupId group);
  /// Writes all the state of an unusable replica to its checkpoint, so that the shared log need not
  /// keep its records.
  void set_aside(storage::Checkpoint checkpoint);

  const partition::Context& context_;
  Member self_;
  Events events_;
  Table replicas_;
  std::map<GroupId, Error> lost_;
  /// For the replicas that were lost while the node ran.
  std::map<GroupId, storage::Spill> spills_;
  std::vector<GroupId> catalog_groups_;
  /// The programs of the states that have been upgraded.
  std::map<GroupId, std::vector<wire::ProgramBinding>> upgrades_;
  GroupId last_checkpointed_;
  Duration scrub_interval_;
  GroupId scrubbing_;
  MonotonicTime next_scrub_;
  Lifetime lifetime_;
};

/// The rules for one of a destination's partitions, which gets an equal share of `max_bytes`.
wire::Rules share_of(wire::Rules rules, std::uint32_t partitions);

/// What a new replica of this group starts from.
partition::SavedPartition first_state(const catalog::Catalog& catalog,
                                      const catalog::Assignment& assignment);

/// Knows every kind of machine that kinds.cpp lists. The programs must outlive it.
partition::MachineLoader machine_loader(const Programs& programs, trace::Tracer tracer);

}  // namespace weir::node
