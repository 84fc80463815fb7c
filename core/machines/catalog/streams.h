#pragma once

#include "core/machines/catalog/catalog.h"
#include "weir/result.h"

namespace weir::catalog {

/// Checks the options, and places the partitions on the nodes that have the fewest. On an error
/// the catalog is unchanged. The caller then advances its version.
Result<void> create_stream(Catalog& catalog, const wire::CreateStream& command);

}  // namespace weir::catalog
