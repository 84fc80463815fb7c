#pragma once

// A node's copy of the catalog on its disk.
//
// The copy says which replicas the node has, whom it admits and where its peers are, and a salvage
// or a restore may have no other. So every change is stored, and no file's loss may go unnoticed.
//
// `base.catalog` holds a whole catalog, and `catalog` the delta from there to the latest one. A
// change replaces `catalog` alone. Once the delta has grown large, the base is replaced, and then
// `catalog` by an empty delta. A crash between the two leaves a base that is newer than the delta,
// and counts by itself. Without `catalog` there is no copy, whatever base there may be.
//
// After a restore, and in a directory of version 1, `catalog` holds a whole catalog instead.

#include <memory>
#include <optional>

#include "core/machines/catalog/catalog.h"
#include "core/storage/formats.h"
#include "core/storage/volume.h"

namespace weir::node {

inline constexpr const char* kCatalogFile = "catalog";
inline constexpr const char* kCatalogBaseFile = "base.catalog";
inline constexpr storage::Format kCatalogDeltaFormat{"ctld"};

/// What `kCatalogBaseFile` holds. Null if `kCatalogFile` does not build on that file.
using CatalogBase = std::shared_ptr<const catalog::Catalog>;

struct CatalogCopy {
  catalog::Catalog latest;
  CatalogBase base{};
};

/// Takes the contents of `kCatalogFile`, and of `kCatalogBaseFile` if there is one.
Result<CatalogCopy> decode_catalog_files(const Bytes& head, const std::optional<Bytes>& base);

/// Makes `latest` the durable copy, and returns the base that it will then have. One call must be
/// done before the next. The work stops once `wanted` has expired.
CatalogBase store_catalog(storage::Volume& volume, CatalogBase base,
                          const std::shared_ptr<const catalog::Catalog>& latest,
                          const std::weak_ptr<void>& wanted, const Callback& done);

}  // namespace weir::node
