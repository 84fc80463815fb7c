#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "core/node/disk/catalog_files.h"
#include "core/storage/recovery.h"

namespace weir::node {

inline constexpr const char* kIdentityFile = "identity";
/// What the root of a new file system holds.
inline constexpr const char* kLostAndFound = "lost+found";

/// Written when a directory is first used, or begins again after damage.
struct Identity {
  Member member;
  storage::Salt salt;
  /// Sorted. None if the node came by joining.
  std::vector<NodeId> founders;
  /// The other files are those of the incarnation before, and are being removed.
  bool clearing = false;
  /// A peer has seen this node's log reach further than it does now, so the node has lost writes.
  bool forgetful = false;
  void serialize(auto& archive) { archive(member, salt, founders, clearing, forgetful); }
};

struct OpenedDirectory {
  Identity identity;
  /// Absent until the node is part of a cluster.
  std::optional<catalog::Catalog> catalog;
  storage::Recovered recovered;
  CatalogBase catalog_base{};
};

/// What could be read of a damaged directory.
struct Remains {
  std::optional<catalog::Catalog> catalog;
  /// The directory has no trace of a cluster, so there is nothing to lose.
  bool unused = false;
  /// Set during `storage::recover`, which fails for no damage but the log's. A salvage can skip
  /// that.
  bool reading_log = false;
};

/// Recovers the node's directory, or gives an empty one the identity `fresh`. It fails the volume,
/// and changes nothing, if the directory is not this node's or is damaged. `remains` must outlive
/// it.
void open_directory(storage::Volume& volume, trace::Tracer tracer, const Identity& fresh,
                    Remains& remains, std::function<void(OpenedDirectory)> done);
/// Gives up all that the directory holds, and begins again as `fresh`. If it is interrupted, the
/// next opening finishes it.
void clear_directory(storage::Volume& volume, Identity fresh,
                     std::function<void(OpenedDirectory)> done);
/// Reads any node's directory as `open_directory` would, and changes nothing.
void inspect_directory(storage::Volume& volume, std::function<void(OpenedDirectory)> done,
                       storage::Recovering mode = storage::Recovering::to_inspect);
void write_identity(storage::Volume& volume, const Identity& identity, const Callback& done);
/// What is wrong with a directory whose identity is `forgetful`.
Error older_copy();

/// Removes the files that `unwanted` picks, and syncs the directory.
void remove_durably(storage::Volume& volume, std::function<bool(const FileInfo&)> unwanted,
                    Callback done);

}  // namespace weir::node
