#pragma once

#include <functional>
#include <map>
#include <memory>

#include "core/machines/catalog/catalog.h"
#include "core/partition/replica.h"

namespace weir::broker {

/// The replicas on this node. They come and go as the stored catalog says, and only so: a replica
/// that was deleted on any weaker word could be made again, without its votes.
class Replicas {
 public:
  using Table = std::map<GroupId, std::unique_ptr<partition::Replica>>;

  /// `catalog_applied` is called whenever the catalog's replica has applied more.
  Replicas(const partition::Context& context, Member self, Callback catalog_applied);

  Result<void> recover(const std::map<GroupId, storage::Checkpoint>& checkpoints);
  void reconcile(const catalog::Catalog& catalog);
  /// Takes the checkpoints that the log needs, in turn and a few at a time, so that their syncs
  /// do not crowd out the log's.
  void take_checkpoints();

  /// Null if this node has no such replica.
  [[nodiscard]] partition::Replica* find(GroupId group) const;
  [[nodiscard]] const Table& all() const { return replicas_; }

 private:
  [[nodiscard]] Callback on_applied(GroupId group) const;

  const partition::Context& context_;
  Member self_;
  Callback catalog_applied_;
  Table replicas_;
  GroupId last_checkpointed_;
};

inline constexpr GroupId kCatalogGroup{kCatalogPartition.value};

/// Knows every kind of machine.
partition::MachineLoader machine_loader(trace::Tracer tracer);

}  // namespace weir::broker
