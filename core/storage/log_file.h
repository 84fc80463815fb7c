#pragma once

// One file of the write-ahead log: a run of batches, each written and synced as one. The first
// batch describes the file, and the others hold records. An empty one says that the next file
// exists.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/storage/formats.h"

namespace weir::storage {

/// A batch starts on a sector of its own, so that writing it cannot tear a synced one.
inline constexpr std::size_t kSectorBytes = 512;
inline constexpr std::size_t kBatchHeaderBytes = 36;

/// Random, and known only to the data directory, so that no payload can pass for a batch.
using Salt = Number<struct SaltTag>;

/// Where a batch belongs. One that is found anywhere else, as in a recycled file, is stale.
struct BatchPlace {
  Salt salt;
  LogFileNumber file;
  std::uint64_t offset = 0;
};

struct LogFileHeader {
  /// Where the file before this one ends.
  std::uint64_t previous_end = 0;
  /// Files below this number are no longer needed.
  LogFileNumber first_live;
  void serialize(auto& archive) { archive(previous_end, first_live); }
};

/// Room for a batch's header. Append the body to it.
inline std::string empty_batch(std::size_t capacity = 0) {
  std::string batch;
  batch.reserve(capacity);
  batch.resize(kBatchHeaderBytes);
  return batch;
}
/// Fills in the header, and pads the batch to whole sectors.
Bytes seal_batch(std::string batch, BatchPlace place);
Bytes header_batch(const LogFileHeader& header, BatchPlace place);

struct ScannedLogFile {
  struct Batch {
    std::uint64_t offset = 0;
    Bytes whole;
    Bytes body;
  };

  /// Absent if the first batch is not intact.
  std::optional<LogFileHeader> header;
  /// The intact batches from the start, the header's included.
  std::vector<Batch> batches;
  std::uint64_t end = 0;
  /// The batch at `end` was begun, but is not intact.
  bool torn = false;
  /// A batch was begun beyond the first bad one. Batches are written one at a time, so the bad one
  /// had been synced: it is damaged, not torn.
  bool continues = false;
};

/// Fails only if the file is of a newer format.
Result<ScannedLogFile> scan_log_file(const Bytes& contents, Salt salt, LogFileNumber number);

}  // namespace weir::storage
