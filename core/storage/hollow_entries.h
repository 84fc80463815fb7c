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
  /// Whether any of the bytes are only in the replica's files.
  [[nodiscard]] bool need_files() const;
  /// Reads those. The object must live until `done`, which may be called at once.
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
};

}  // namespace weir::storage
