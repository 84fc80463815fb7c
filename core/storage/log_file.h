#pragma once

// One file of the write-ahead log: a sequence of batches, each written and synced as one. The first
// batch is the file's header, and the others hold records. An empty batch closes the file, and says
// that the next file exists.
//
// Why a torn batch can be told from a damaged one: every sector has a checksum and the number of
// the file that it was written for, and a batch is only written over durable sectors of that kind,
// blank ones or those of a recycled file. A power cut leaves each sector old or new. So a batch
// that still has an old sector was never synced, and nothing in it was acknowledged. A batch that
// has none was written whole, and if it is not intact then it has been damaged since.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "core/storage/formats.h"

namespace weir::storage {

/// A random value for each data directory, so that sectors of another directory fail their
/// checksums.
using Salt = Number<struct SaltTag>;

/// Where a batch belongs. A sector that is found anywhere else is stale or misplaced.
struct BatchPlace {
  Salt salt;
  /// The number that the file had when it was created. Recycling keeps it.
  LogFileNumber birth;
  LogFileNumber file;
  std::uint64_t offset = 0;
};

/// A copy of a sealed batch of the previous log file.
struct RepeatedBatch {
  std::uint64_t offset = 0;
  Bytes whole;
  void serialize(auto& archive) { archive(offset, whole); }
};

struct LogFileHeader {
  /// Where the file before this one ends.
  std::uint64_t previous_end = 0;
  /// Files below this number are no longer needed.
  LogFileNumber first_live;
  Runs runs{};
  /// The generation of each replica's durable checkpoint, so that a missing or older one shows.
  std::map<GroupId, Generation> checkpoints{};
  Witnessed witnessed{};
  /// The last batch that a recovery found, which may have been only in the page cache.
  std::optional<RepeatedBatch> repeated{};
  void serialize(auto& archive) {
    archive(previous_end, first_live, runs, checkpoints, witnessed, repeated);
  }
};

/// The size of a sealed batch. It is whole blocks, so that writing it cannot spoil a synced one.
std::uint64_t sealed_size(std::size_t body_bytes);
/// `extent` is how much of the file is durably formatted, which is at least a block more than the
/// batch needs.
Bytes seal_batch(std::string_view body, BatchPlace place, std::uint64_t extent);
/// Blocks for batches to be written over.
Bytes blank_blocks(BatchPlace place, std::uint64_t size);

struct ScannedLogFile {
  struct Batch {
    std::uint64_t offset = 0;
    Bytes whole;
    Bytes body;
  };
  enum class Tail : std::uint8_t {
    clean,
    torn,     ///< A batch was begun there, and never synced.
    damaged,  ///< A batch may have been synced there.
  };

  /// Absent if the first batch is not intact.
  std::optional<LogFileHeader> header;
  /// The intact batches from the start, the header's included.
  std::vector<Batch> batches;
  std::uint64_t end = 0;
  /// What lies at `end`.
  Tail tail = Tail::clean;
  /// The intact batches beyond a damaged one.
  std::vector<Batch> beyond;
  /// Zero in a file of version 1.
  LogFileNumber birth;
  /// The least size that the file should have.
  std::uint64_t extent = 0;

  /// Whether the file ends with a closing batch, which says that the next file exists.
  [[nodiscard]] bool closed() const { return !batches.empty() && batches.back().body.empty(); }
};

/// Reads every known format version. Fails only if the file has a newer version.
Result<ScannedLogFile> scan_log_file(const Bytes& contents, Salt salt, LogFileNumber number);

// log_file_v1.cpp: a log that was written in version 1 is read, closed, and continued in a new
// file.

/// Scans the batches without decoding the header. Their bodies are converted to version 2.
ScannedLogFile scan_version_1(const Bytes& contents, Salt salt, LogFileNumber number);
Bytes closing_batch_of_version_1(BatchPlace place);

}  // namespace weir::storage
