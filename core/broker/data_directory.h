#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "core/machines/catalog/catalog.h"
#include "core/storage/recovery.h"

namespace weir::broker {

inline constexpr const char* kIdentityFile = "identity";
inline constexpr const char* kCatalogFile = "catalog";

/// Written once, when a directory is first used.
struct Identity {
  Member member;
  storage::Salt salt;
  /// Sorted.
  std::vector<NodeId> founders;
  void serialize(auto& archive) { archive(member, salt, founders); }
};

struct OpenedDirectory {
  Identity identity;
  /// Absent until the node is part of a cluster.
  std::optional<catalog::Catalog> catalog;
  storage::Recovered recovered;
};

/// Recovers the node's directory, or gives an empty one the identity `fresh`. It fails the volume,
/// and changes nothing, if the directory is not this node's.
void open_directory(storage::Volume& volume, trace::Tracer tracer, const Identity& fresh,
                    std::function<void(OpenedDirectory)> done);

/// Such as "1, 2, 3".
std::string list_nodes(const std::vector<NodeId>& nodes);

}  // namespace weir::broker
