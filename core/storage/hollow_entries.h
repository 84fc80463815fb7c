#pragma once

#include <optional>
#include <vector>

#include "core/storage/formats.h"
#include "core/storage/volume.h"

namespace weir::storage {

/// What one replica's recovered entries lack, because it was sideloaded (sideloader.h).
class HollowEntries {
 public:
  /// Takes each change that has been applied to the replica, in order.
  void follow(const Change& change);
  /// Whether any record has named sideloaded bytes. A later one that withdraws or replaces them may
  /// be only in the page cache, so a recovery must not count on it.
  [[nodiscard]] bool need_files() const { return need_files_; }
  /// Reads what the log lacks. The object must live until `done`, which may be called at once.
  void read(Volume& volume, GroupId group, const Callback& done);
  /// Makes the entries whole. At damage it fails, and leaves the replica only the entries before.
  Result<void> fill(Checkpoint& replica);

 private:
  struct Hole {
    Sideloaded place;
    std::optional<Bytes> bytes{};
  };

  /// In the order of the log.
  std::vector<Hole> holes_;
  bool need_files_ = false;
};

}  // namespace weir::storage
