#pragma once

#include <boost/container/flat_map.hpp>

#include <functional>
#include <map>
#include <memory>

#include "core/machines/catalog/catalog.h"
#include "core/partition/replica.h"
#include "weir/program.h"

namespace weir::broker {

/// The replicas on this node. They come and go as the stored catalog says, and only so: a replica
/// that was deleted on any weaker word could be made again, without its votes.
class Replicas {
 public:
  using Table = boost::container::flat_map<GroupId, std::unique_ptr<partition::Replica>>;

  /// `catalog_applied` is called whenever a replica of the catalog has applied more.
  Replicas(const partition::Context& context, Member self, Duration scrub_interval,
           Callback catalog_applied);

  Result<void> recover(const std::map<GroupId, storage::Checkpoint>& checkpoints);
  /// Fails if a new replica needs a program that this node lacks.
  Result<void> reconcile(const catalog::Catalog& catalog);
  /// Tells each replica its rules. This need not wait for the catalog to be stored.
  void instruct(const catalog::Catalog& catalog);
  void tick();
  /// Takes the checkpoints that the log needs, in turn and a few at a time, so that their syncs
  /// do not crowd out the log's.
  void take_checkpoints();

  /// Null if this node has no such replica.
  [[nodiscard]] partition::Replica* find(GroupId group) const;
  /// Two while the catalog moves between groups that both have this node.
  [[nodiscard]] std::vector<partition::Replica*> of_catalog() const;
  [[nodiscard]] bool sound() const;
  [[nodiscard]] const Table& all() const { return replicas_; }

 private:
  [[nodiscard]] Callback on_applied(GroupId group) const;
  void scrub();

  const partition::Context& context_;
  Member self_;
  Callback catalog_applied_;
  Table replicas_;
  std::vector<GroupId> catalog_groups_;
  /// The programs of the states that have been upgraded.
  std::map<GroupId, std::vector<wire::ProgramBinding>> upgrades_;
  GroupId last_checkpointed_;
  Duration scrub_interval_;
  GroupId scrubbing_;
  MonotonicTime next_scrub_;
};

/// What a new replica of this group starts from.
partition::SavedPartition first_state(const catalog::Catalog& catalog,
                                      const catalog::Assignment& assignment);

/// Knows every kind of machine. The programs must outlive it.
partition::MachineLoader machine_loader(const Programs& programs, trace::Tracer tracer);

}  // namespace weir::broker
