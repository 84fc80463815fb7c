#include "core/node/disk/catalog_replay.h"

#include <memory>
#include <utility>

#include "core/machines/catalog/machine.h"
#include "core/partition/shell.h"

namespace weir::node {

Result<catalog::Catalog> replay_catalog(GroupId group, const storage::Snapshot& snapshot,
                                        std::span<const storage::Entry> entries) {
  const Error garbled =
      storage::damaged(storage::checkpoint_name(group), "its catalog cannot be decoded");
  std::optional<partition::SavedPartition> saved = partition::decode_partition(snapshot.state);
  auto first = saved ? decode<catalog::Catalog>(saved->machine) : std::nullopt;
  if (!first) return fail(garbled);
  auto machine = std::make_unique<catalog::CatalogMachine>(std::move(*first), trace::Tracer());
  const catalog::Catalog& latest = machine->catalog();
  table::Memory memory;
  auto table = std::make_unique<table::Table>(std::move(saved->table), memory, nullptr,
                                              kCatalogPartition, trace::Tracer());
  partition::Shell shell(std::move(*saved), std::move(table), std::move(machine), group, {});
  LogIndex index = snapshot.position.index;
  for (const storage::Entry& entry : entries) {
    std::optional<partition::Stamped> stamped =
        entry.payload.empty() ? partition::Stamped{} : decode<partition::Stamped>(entry.payload);
    if (!stamped) return fail(garbled);
    shell.apply({++index, entry.term}, *stamped);
    if (shell.halted()) return fail(*shell.halted());
  }
  return latest;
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
