#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "core/storage/formats.h"
#include "core/storage/volume.h"

namespace weir::storage {

/// A replica's append-only files. The files are synced only at checkpoints; until then the log
/// holds what went into them. The manifest says how many bytes of each file count, whatever lies
/// beyond on disk.
///
/// A dropped file stays on disk until no durable checkpoint names it and no transfer reads it:
///
///   drop -> seal_drops (checkpoint captured) -> release_drops (durable) -> remove_released
class FileSet {
 public:
  FileSet(Volume& volume, GroupId group, Manifest manifest) : volume_(volume), group_(group) {
    adopt(std::move(manifest));
  }

  using Lengths = std::map<FileId, std::uint64_t>;

  /// What is appended to this string is appended to the file.
  [[nodiscard]] std::string& tail(FileId file) { return tails_[file]; }
  /// Writes a new file whole. It never grows.
  FilePrefix put(FileId file, Bytes contents);
  /// The file's size, including its unflushed tail.
  [[nodiscard]] std::uint64_t size(FileId file) const;
  [[nodiscard]] const std::map<FileId, std::string>& tails() const { return tails_; }
  /// Writes the tails, but for what is `written` already. Reads and the manifest then include them.
  void flush(const Lengths& written = {});
  /// Removes from the disk what lies beyond the file's flushed bytes.
  void cut_back(FileId file);
  /// Whether no file has a tail, and no segment has bytes from a peer beyond those that count.
  [[nodiscard]] bool at_rest() const;
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  /// The partial last block of each growing file, for a checkpoint. A file copied from a peer has
  /// none until it has grown into a new block.
  [[nodiscard]] LastBlocks last_blocks() const;
  void resume(const LastBlocks& blocks);

  /// Takes the file out of the manifest for good. Numbers are never used again.
  void drop(FileId file);
  /// Whether the file has been dropped, or the manifest has moved past it.
  [[nodiscard]] bool gone(FileId file) const;
  /// Whether files have been dropped since the last `seal_drops`. They stay on disk, since the
  /// checkpoint there names them.
  [[nodiscard]] bool has_unsealed_drops() const { return !dropped_.empty(); }
  [[nodiscard]] std::size_t unsealed_drops() const { return dropped_.size(); }
  /// A checkpoint is being captured, and `release_drops` follows when it is durable.
  void seal_drops();
  void release_drops() { released_.merge(sealed_); }
  /// Removes the released files, apart from those in `kept`. Returns whether any remain.
  bool remove_released(const Manifest& kept);
  /// How much of the file can be read, dropped or not.
  [[nodiscard]] std::uint64_t readable(FileId file) const;

  /// Writes bytes copied from another replica. Files are the same on all replicas, so this may run
  /// ahead of the appends, or over them. The bytes count once their manifest is adopted.
  void copy_in(FileId file, FilePrefix after, Bytes bytes, Callback done);
  void adopt(Manifest manifest);
  /// The prefix of the file that is on this disk, whether appended or copied from a peer.
  [[nodiscard]] FilePrefix held(FileId file) const;
  /// Whether the other manifest has a table's file under a number for which this one has other
  /// bytes. Replicas that agree never have that.
  [[nodiscard]] bool contradicts(const Manifest& other) const;
  /// Forgets a copy that turned out to be wrong.
  void distrust(FileId file);
  [[nodiscard]] std::uint64_t bytes_held() const;

  /// Makes durable all that has been flushed or copied, names included.
  void sync(Callback done);
  void remove_all();

  /// Files in which a reader has found damage. Shared, because a read may outlive the set.
  [[nodiscard]] const std::shared_ptr<std::set<FileId>>& suspects() const { return suspects_; }

  /// Rebuilds the first `size` bytes of an index from its segment. Set by the files' writer.
  std::function<void(FileId index, std::uint64_t size, Completion<Bytes> done)> make_index;

  [[nodiscard]] Volume& volume() const { return volume_; }
  [[nodiscard]] std::string name(FileId file) const { return file_name(group_, file); }

 private:
  void pass(FileId file);
  /// Drops the copied files that the manifest has moved past. Called when the manifest changes.
  void drop_passed_copies();
  void note_last_block(FileId file, std::uint64_t offset, std::string_view appended);

  Volume& volume_;
  GroupId group_;
  Manifest manifest_;
  Manifest copied_;
  /// A dropped file passes through these three in order.
  Manifest dropped_;
  Manifest sealed_;
  Manifest released_;
  /// Above the number of every file that the manifest has had: for segments and their indexes, and
  /// for the table's files, which are numbered apart.
  std::array<std::uint64_t, 2> horizons_{};
  std::map<FileId, std::string> tails_;
  /// For each kind of file, the one last appended to and its partial last block.
  std::map<FileKind, std::pair<FileId, std::string>> last_blocks_;
  std::set<FileId> unsynced_;
  std::shared_ptr<std::set<FileId>> suspects_ = std::make_shared<std::set<FileId>>();
};

}  // namespace weir::storage
