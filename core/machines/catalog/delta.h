#pragma once

// The difference between two catalogs, by which a node stores a change and passes it on without
// repeating what has stayed the same.

#include <optional>
#include <string>
#include <vector>

#include "core/machines/catalog/catalog.h"

namespace weir::catalog {

struct Delta {
  /// The version of the earlier catalog.
  CatalogVersion from;
  /// The later catalog, without the destinations, partitions and accounts that have not changed.
  Catalog changed;
  /// A destination that has been made again with other partitions is both deleted and changed.
  std::vector<wire::DestinationName> deleted_destinations{};
  std::vector<std::string> deleted_accounts{};

  /// How many destinations, partitions and accounts it names.
  [[nodiscard]] std::size_t entries() const;
  void serialize(auto& archive) { archive(from, changed, deleted_destinations, deleted_accounts); }
};

/// How many destinations, partitions and accounts the catalog has.
std::size_t entries_of(const Catalog& catalog);

Delta delta_between(const Catalog& before, const Catalog& after);

/// The later catalog, if `before` is the earlier one. Otherwise the result may be wrong, or absent.
std::optional<Catalog> apply_delta(Catalog before, const Delta& delta);

}  // namespace weir::catalog
