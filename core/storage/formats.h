#pragma once

// The names and the contents of the files in a data directory (docs/formats.md).

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/base/archive.h"
#include "core/base/ids.h"
#include "core/base/log_mark.h"

namespace weir::storage {

/// What a file is, and the newest version of its format.
struct Format {
  std::string_view tag;  ///< Four letters.
  std::uint32_t version = 1;
};

inline constexpr Format kIdentityFormat{"iden", 2};
inline constexpr Format kCatalogFormat{"ctlg", 2};
inline constexpr Format kCheckpointFormat{"ckpt", 2};
inline constexpr Format kLogFormat{"wlog", 2};
inline constexpr Format kRecordsFormat{"recs"};
inline constexpr Format kSegmentFormat{"segm"};
inline constexpr Format kIndexFormat{"indx"};

/// The most that a disk may spoil if it loses power while it writes any part of it.
inline constexpr std::size_t kBlockBytes = 4096;

/// "weir", the tag and the version.
inline constexpr std::size_t kPreambleBytes = 12;

std::string preamble(Format format);
/// Of a file that holds one frame. The frame's checksum covers the preamble too, so that a damaged
/// version cannot pass for a newer one.
void cover_preamble(std::string& file);
Result<void> check_sealed(std::string_view file, Format format, std::string_view bytes);
Error damaged(std::string_view file, std::string_view how);

/// A file that holds one value.
template <class T>
Bytes seal(Format format, const T& value) {
  std::string bytes = preamble(format);
  encode_frame(bytes, value);
  cover_preamble(bytes);
  return Bytes(std::move(bytes));
}

template <class T>
Result<T> unseal(std::string_view file, Format format, const Bytes& bytes) {
  if (Result<void> known = check_sealed(file, format, bytes.view()); !known) {
    return fail(known.error());
  }
  std::optional<T> value = decode<T>(bytes.slice(kPreambleBytes + kFrameHeaderBytes));
  if (!value) return fail(damaged(file, "it cannot be decoded"));
  return std::move(*value);
}

enum class FileKind : std::uint8_t { segment, index };

/// One of a group's append-only files. Every replica has the same bytes in it.
struct FileId {
  std::uint64_t number = 0;
  FileKind kind = FileKind::segment;

  friend auto operator<=>(const FileId&, const FileId&) = default;
  void serialize(auto& archive) { archive(number, kind); }
};

/// The first `size` bytes of a file, and their CRC32C.
struct FilePrefix {
  std::uint64_t size = 0;
  std::uint32_t crc = 0;

  [[nodiscard]] FilePrefix extended(std::string_view bytes) const {
    return {size + bytes.size(), crc32c(bytes, crc)};
  }
  friend bool operator==(const FilePrefix&, const FilePrefix&) = default;
  void serialize(auto& archive) { archive(size, crc); }
};

using Manifest = std::map<FileId, FilePrefix>;

/// A partition as of one log position.
struct Snapshot {
  LogPosition position;
  Bytes state;
  Manifest files;
  void serialize(auto& archive) { archive(position, state, files); }
};

/// A replica whose term is zero does not vote yet.
struct HardState {
  Term term;
  NodeId vote;

  friend bool operator==(const HardState&, const HardState&) = default;
  void serialize(auto& archive) { archive(term, vote); }
};

struct Entry {
  Term term;
  /// Empty in an entry that consensus made for itself.
  Bytes payload;
  void serialize(auto& archive) { archive(term, payload); }
};

/// Replaces the log from `first` on.
struct Append {
  LogIndex first;
  std::vector<Entry> entries;
  void serialize(auto& archive) { archive(first, entries); }
};

/// A checksum is one that another replica has had too, as in `Checkpoint::agreed`.
using Change = std::variant<HardState, Append, Checksum>;

/// Counts a replica's checkpoints. A checkpoint covers the log's records of earlier generations.
using Generation = Number<struct GenerationTag>;

struct LogRecord {
  GroupId group;
  Generation generation;
  Change change;
  void serialize(auto& archive) { archive(group, generation, change); }
};

/// How far other nodes' logs have been seen to come.
using Witnessed = std::map<Member, LogMark>;

/// A batch of the log is a run of these.
using LogItem = std::variant<LogRecord, Witnessed>;

/// For each file that may still grow, what it has in its last block. An append writes that block
/// again, so the checkpoint keeps these bytes safe.
using LastBlocks = std::map<FileId, Bytes>;

/// All of a replica at one moment. It holds the unapplied entries too, so that a replica which
/// cannot apply them does not pin the shared log.
struct Checkpoint {
  GroupId group;
  std::vector<Member> members;
  Generation generation;
  HardState hard;
  Snapshot snapshot;
  std::vector<Entry> entries;
  LastBlocks last_blocks{};
  /// What applying the entries again must come to, unless the state's program has changed.
  std::optional<Checksum> agreed{};
  /// It may have forgotten what it promised, so it is good only as the source of a restore.
  bool distrusted = false;
  void serialize(auto& archive) {
    archive(group, members, generation, hard, snapshot, entries, last_blocks, agreed, distrusted);
  }
};

/// What the shared log held of a replica whose checkpoint could not be read. The checkpoint may be
/// readable at a later start, and meanwhile the log must not grow.
struct SpilledRecords {
  /// They need a checkpoint of at least this generation,
  Generation follows;
  /// and with it stand for one of this.
  Generation generation;
  std::vector<LogRecord> records;
  void serialize(auto& archive) { archive(follows, generation, records); }
};

std::string log_name(LogFileNumber number);
std::string checkpoint_name(GroupId group);
std::string records_name(GroupId group);
std::string file_name(GroupId group, FileId file);
/// Where a file's next contents are written before they replace it.
std::string draft_name(std::string_view name);

std::optional<LogFileNumber> parse_log_name(std::string_view name);
/// The group that a checkpoint, spilled records or an append-only file belong to.
std::optional<GroupId> parse_group_name(std::string_view name);
bool is_draft(std::string_view name);

}  // namespace weir::storage
