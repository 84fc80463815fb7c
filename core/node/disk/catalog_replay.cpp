#include "core/node/disk/catalog_replay.h"

#include <memory>
#include <utility>

#include "core/machines/catalog/machine.h"
#include "core/partition/entry.h"

namespace weir::node {

partition::Shell catalog_shell(partition::SavedPartition saved, catalog::Catalog first,
                               GroupId group, table::Memory& memory) {
  auto table = std::make_unique<table::Table>(std::move(saved.table), memory, nullptr,
                                              saved.ownership.route.partition, trace::Tracer());
  auto machine = std::make_unique<catalog::CatalogMachine>(std::move(first), trace::Tracer());
  return partition::Shell(std::move(saved), std::move(table), std::move(machine), group, {});
}

Result<catalog::Catalog> replay_catalog(GroupId group, const storage::Snapshot& snapshot,
                                        std::span<const storage::Entry> entries) {
  const Error garbled =
      storage::damaged(storage::checkpoint_name(group), "its catalog cannot be decoded");
  std::optional<partition::SavedPartition> saved = partition::decode_partition(snapshot.state);
  auto first = saved ? decode<catalog::Catalog>(saved->machine) : std::nullopt;
  if (!first) return fail(garbled);
  table::Memory memory;
  partition::Shell shell = catalog_shell(std::move(*saved), std::move(*first), group, memory);
  LogIndex index = snapshot.position.index;
  for (const storage::Entry& entry : entries) {
    const std::optional<partition::Stamped> stamped = partition::stamped_in(entry);
    if (!stamped) return fail(garbled);
    shell.apply({++index, entry.term}, *stamped);
    if (shell.halted()) return fail(*shell.halted());
  }
  return catalog::catalog_of(shell.machine());
}

std::optional<catalog::Catalog> catalog_of_sole_voter(const storage::Recovered& recovered) {
  for (const auto& [group, replica] : recovered.replicas) {
    if (replica.members.size() > 1) continue;
    const auto saved = partition::decode_partition(replica.snapshot.state);
    if (!saved || saved->kind != partition::MachineKind::catalog) continue;
    Result<catalog::Catalog> catalog = replay_catalog(group, replica.snapshot, replica.entries);
    // Once a handoff has begun, another group may have gone on.
    if (catalog && catalog->own.owner.group == group && !catalog->own.handoff) {
      return std::move(*catalog);
    }
  }
  return std::nullopt;
}

}  // namespace weir::node
