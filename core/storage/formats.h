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
inline constexpr Format kTableFormat{"tabl"};

/// A power cut during a write may spoil the whole block of this size around the written bytes.
inline constexpr std::size_t kBlockBytes = 4096;

/// "weir", the tag and the version.
inline constexpr std::size_t kPreambleBytes = 12;

std::string preamble(Format format);
/// Extends the checksum of a single-frame file to its preamble, so that a damaged version cannot
/// pass for a newer one.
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

enum class FileKind : std::uint8_t { segment, index, table };

/// The end of the name of a file of this kind.
std::string_view extension_of(FileKind kind);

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

/// A part of an entry's payload that is not in the log, but in a segment.
struct Sideloaded {
  LogIndex entry;
  /// Its position in the whole payload.
  std::uint64_t at = 0;
  FileId file;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint32_t crc = 0;
  void serialize(auto& archive) { archive(entry, at, file, offset, size, crc); }
};

/// Replaces the log from `first` on.
struct Append {
  LogIndex first;
  std::vector<Entry> entries;
  /// What has been cut out of the entries, in order. Only in the log's records.
  std::vector<Sideloaded> sideloaded{};
  void serialize(auto& archive) { archive(first, entries, sideloaded); }
};

/// The bytes that were sideloaded to this place, which is about to be used otherwise.
struct Withdrawn {
  FileId file;
  std::uint64_t offset = 0;
  Bytes bytes;
  void serialize(auto& archive) { archive(file, offset, bytes); }
};

/// One update of a replica's durable state. A `Checksum` updates `Checkpoint::agreed`.
using Change = std::variant<HardState, Append, Checksum, std::vector<Withdrawn>>;

/// Counts a replica's checkpoints. A checkpoint covers the log's records of earlier generations.
using Generation = Number<struct GenerationTag>;

struct LogRecord {
  GroupId group;
  Generation generation;
  Change change;
  void serialize(auto& archive) { archive(group, generation, change); }
};

/// How far this node has seen each peer's log advance.
using Witnessed = std::map<Member, LogMark>;

/// A batch of the log is a sequence of these items.
using LogItem = std::variant<LogRecord, Witnessed>;

/// The bytes in the partial last block of each file that may still grow. An append rewrites that
/// block and a power cut could spoil it, so the checkpoint keeps a copy.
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
  /// A digest that another replica has had too. Replaying the entries must reach it again, unless
  /// the state's program has changed.
  std::optional<Checksum> agreed{};
  /// The replica may have forgotten a vote or an entry, so it may serve only as a restore's source.
  bool distrusted = false;
  void serialize(auto& archive) {
    archive(group, members, generation, hard, snapshot, entries, last_blocks, agreed, distrusted);
  }
};

/// What the shared log held of a replica whose checkpoint could not be read. The checkpoint may be
/// readable at a later start, and meanwhile the log must not grow.
struct SpilledRecords {
  /// The records apply only to a checkpoint of at least this generation.
  Generation follows;
  /// Such a checkpoint and the records together stand for a checkpoint of this generation.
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
