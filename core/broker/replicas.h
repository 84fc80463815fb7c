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
  Replicas(partition::Context& context, Member self, std::size_t trailing_log_bytes,
           Callback catalog_applied);

  Result<void> recover(const std::map<GroupId, storage::Checkpoint>& checkpoints);
  void reconcile(const catalog::Catalog& catalog);

  /// Null if this node has no such replica.
  [[nodiscard]] partition::Replica* find(GroupId group) const;
  [[nodiscard]] const Table& all() const { return replicas_; }

 private:
  [[nodiscard]] Callback on_applied(GroupId group) const;

  partition::Context& context_;
  Member self_;
  std::size_t trailing_log_bytes_;
  Callback catalog_applied_;
  Table replicas_;
};

inline constexpr GroupId kCatalogGroup{kCatalogPartition.value};

/// Knows every kind of machine.
partition::MachineLoader machine_loader(trace::Tracer tracer);

}  // namespace weir::broker
