#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "core/storage/file_set.h"
#include "core/storage/wal.h"

namespace weir::storage {

/// Bytes that applying an entry is expected to append to a segment.
struct Piece {
  FileId file;
  std::uint64_t offset = 0;
  Bytes bytes;
  LogIndex entry{};

  [[nodiscard]] std::uint64_t end() const { return offset + bytes.size(); }
};

/// Writes large entries' messages once: to the place in a segment where applying is expected to put
/// them. The log then has only that place. Each replica decides this for itself, and its files end
/// up with the same bytes either way.
class Sideloader {
 public:
  /// `log` stores a change under `generation`, which is the replica's present one.
  Sideloader(FileSet& files, Wal& wal, const Generation& generation,
             std::function<void(Change)> log)
      : files_(files), wal_(wal), generation_(generation), log_(std::move(log)) {}

  /// Whether no piece is expected, so that a forecast must start from what has been applied.
  [[nodiscard]] bool idle() const { return expected_.empty(); }
  /// Whether to sideload this change. Call it once for each.
  [[nodiscard]] bool takes(const Append& change);
  /// The pieces continue the expected ones, up to the change's last entry. Writes them, and cuts
  /// out of the change's entries those that are slices of their payloads.
  void sideload(Append& change, std::vector<Piece> pieces);
  /// Flushes the files. If the entries up to `applied` have appended anything but their pieces, it
  /// withdraws first.
  void flush(LogIndex applied);
  /// Gives up all expected pieces. The log gets the bytes that it needs of them, and their files
  /// wait until those are durable.
  void withdraw();

 private:
  /// Writes the expected pieces as far as they fill whole blocks.
  void write_ahead();
  void cut_out(const Piece& piece, const Bytes& payload, Append& change);
  /// How many pieces the files' tails are, unless they differ from the expected ones.
  [[nodiscard]] std::optional<std::size_t> confirmed(LogIndex applied) const;

  FileSet& files_;
  Wal& wal_;
  const Generation& generation_;
  std::function<void(Change)> log_;
  std::deque<Piece> expected_;
  /// How far each file has been written ahead. Always the end of a block.
  FileSet::Lengths written_;
  /// The sideloaded bytes that an append other than the expected one could spoil.
  std::deque<Withdrawn> exposed_;
  /// The last file that a record has named, and so whose name is synced before any later record.
  std::optional<FileId> named_;
  /// After a withdrawal, this many bytes are logged whole. So wrong forecasts cost little, however
  /// often they come.
  std::uint64_t abstain_bytes_ = 0;
  bool withdrawing_ = false;
  Lifetime lifetime_;
};

}  // namespace weir::storage
