#pragma once

// The files of a backup (docs/formats.md). None has a name that a node would take for its own.

#include <fmt/format.h>

#include <map>
#include <string>
#include <string_view>

#include "core/machines/catalog/catalog.h"
#include "core/storage/formats.h"

namespace weir::backup {

inline constexpr storage::Format kContentsFormat{"bkup", 2};
/// Holds a `storage::Snapshot`.
inline constexpr storage::Format kSnapshotFormat{"bimg", 2};

inline constexpr const char* kContentsFile = "backup";
inline constexpr std::string_view kPartitionPrefix = "partition-";

/// Written last, so a backup without it is incomplete.
struct Contents {
  WallTime began;
  catalog::Catalog catalog;
  /// The hash of the snapshot's file, for each partition of the catalog's destinations.
  std::map<PartitionId, Digest> snapshots{};
  void serialize(auto& archive) { archive(began, catalog, snapshots); }
};

inline std::string snapshot_name(PartitionId partition) {
  return fmt::format("{}{}.image", kPartitionPrefix, partition);
}

inline std::string file_name(PartitionId partition, storage::FileId file) {
  return fmt::format("{}{}-{:016}.{}", kPartitionPrefix, partition, file.number,
                     storage::extension_of(file.kind));
}

}  // namespace weir::backup
