#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "core/storage/formats.h"
#include "core/storage/volume.h"

namespace weir::storage {

/// A replica's append-only files. They are synced only at checkpoints: until then the log holds
/// what went into them. The manifest says how much of each counts, whatever lies beyond it on disk.
class FileSet {
 public:
  FileSet(Volume& volume, GroupId group, Manifest manifest)
      : volume_(volume), group_(group), manifest_(std::move(manifest)) {}

  /// What is appended to this string is appended to the file.
  [[nodiscard]] std::string& tail(FileId file) { return tails_[file]; }
  /// Its tail included.
  [[nodiscard]] std::uint64_t size(FileId file) const;
  /// Writes the tails. Reads and the manifest then include them.
  void flush();
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }

  /// Writes bytes copied from another replica. Files are the same on all replicas, so this may run
  /// ahead of the appends, or over them. The bytes count once their manifest is adopted.
  void copy_in(FileId file, FilePrefix after, Bytes bytes, Callback done);
  void adopt(Manifest manifest);
  /// How much of the file is here, counted or copied.
  [[nodiscard]] FilePrefix held(FileId file) const;
  /// Forgets a copy that turned out to be wrong.
  void distrust(FileId file);
  [[nodiscard]] std::uint64_t bytes_held() const;

  /// Makes durable all that has been flushed or copied, names included.
  void sync(Callback done);
  void remove_all();

  /// Files that a reader has found fault with. A read may outlive the set.
  [[nodiscard]] const std::shared_ptr<std::set<FileId>>& suspects() const { return suspects_; }

  [[nodiscard]] Volume& volume() const { return volume_; }
  [[nodiscard]] std::string name(FileId file) const { return file_name(group_, file); }

 private:
  Volume& volume_;
  GroupId group_;
  Manifest manifest_;
  Manifest copied_;
  std::map<FileId, std::string> tails_;
  std::set<FileId> unsynced_;
  std::shared_ptr<std::set<FileId>> suspects_ = std::make_shared<std::set<FileId>>();
};

}  // namespace weir::storage
