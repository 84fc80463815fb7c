#pragma once

#include <optional>
#include <span>

#include "core/machines/catalog/catalog.h"
#include "core/storage/recovery.h"

namespace weir::node {

/// The catalog after all the log of a stored replica of the catalog's own partition.
Result<catalog::Catalog> replay_catalog(GroupId group, const storage::Snapshot& snapshot,
                                        std::span<const storage::Entry> entries);

/// The latest catalog, if one of these replicas is its only one. All that it has stored is then
/// committed, and nothing else is.
std::optional<catalog::Catalog> catalog_of_sole_voter(const storage::Recovered& recovered);

}  // namespace weir::node
