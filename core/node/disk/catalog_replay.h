#pragma once

#include <optional>
#include <span>

#include "core/machines/catalog/catalog.h"
#include "core/partition/shell.h"
#include "core/storage/recovery.h"

namespace weir::node {

/// A shell around a machine of the catalog, which needs no files. `memory` must outlive it.
partition::Shell catalog_shell(partition::SavedPartition saved, catalog::Catalog first,
                               GroupId group, table::Memory& memory);

/// Applies the whole stored log of a replica of the catalog's partition, and returns the resulting
/// catalog.
Result<catalog::Catalog> replay_catalog(GroupId group, const storage::Snapshot& snapshot,
                                        std::span<const storage::Entry> entries);

/// The latest catalog, if one of these replicas is the catalog's sole voter. Such a replica has
/// stored exactly what is committed.
std::optional<catalog::Catalog> catalog_of_sole_voter(const storage::Recovered& recovered);

}  // namespace weir::node
