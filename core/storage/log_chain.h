#pragma once

#include <map>
#include <vector>

#include "core/storage/wal.h"

namespace weir::storage {

/// The files of the write-ahead log, read as one.
struct LogChain {
  struct Batch {
    LogFileNumber file;
    std::uint64_t offset = 0;
    Bytes body;
    /// How many of the errors in `damage` lie before this batch.
    std::size_t gaps = 0;
  };

  /// Complete but for the pins, and for what the batches add to the last header.
  LogState state;
  /// The batches that hold records, in order.
  std::vector<Batch> batches;
  /// Each place where synced records may be missing.
  std::vector<Error> damage;
  /// Damage that has cost no record.
  std::vector<Error> harmless;
  /// The newest files, if they were begun and never got their header.
  std::vector<LogFileNumber> unfinished;
  bool torn = false;
};

/// Fails only if a file is of a newer format. With `closed_from`, the files are not the whole log,
/// but closed ones from that number on.
Result<LogChain> read_chain(std::map<LogFileNumber, Bytes> files, Salt salt,
                            std::optional<LogFileNumber> closed_from = std::nullopt);

}  // namespace weir::storage
