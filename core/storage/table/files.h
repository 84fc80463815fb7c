#pragma once

#include <cstdint>
#include <memory>

#include "core/storage/file_set.h"
#include "core/storage/table/file.h"

namespace weir::table {

inline storage::FileId id_of(std::uint64_t number) { return {number, storage::FileKind::table}; }

/// Reads a table's files. A copy may outlive the table, and its reads then fail as `unavailable`.
struct Files {
  /// Null for a table that stays in memory.
  storage::FileSet* set = nullptr;
  PartitionId partition;
  std::weak_ptr<void> alive;

  [[nodiscard]] Salt salt(std::uint64_t number) const { return Salt(mix(partition.value, number)); }
  /// Gives exactly `size` bytes, and only while the table exists.
  void read(std::uint64_t number, std::uint32_t at, std::uint32_t size,
            Completion<Bytes> done) const;
  /// Has the file checked and repaired, and gives the error for those who needed it.
  [[nodiscard]] Error damaged(std::uint64_t number, std::uint32_t at) const;
};

/// For a read whose table has gone.
Error table_gone();

}  // namespace weir::table
