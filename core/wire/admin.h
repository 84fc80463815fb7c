#pragma once

// The commands that clients write to the catalog's partition. The result of each is the
// `CatalogVersion` that holds the change. A handoff's id is the version at which it began.

#include <chrono>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "core/wire/cluster_map.h"

namespace weir::wire {

inline constexpr Duration kCatalogReceiptWindow = std::chrono::minutes(10);

struct StreamName {
  std::string namespace_name;
  std::string name;

  friend auto operator<=>(const StreamName&, const StreamName&) = default;
  void serialize(auto& archive) { archive(namespace_name, name); }
};

struct CreateStream {
  std::string namespace_name;
  StreamOptions options;
  void serialize(auto& archive) { archive(namespace_name, options); }
};

struct DeleteStream {
  StreamName stream;
  void serialize(auto& archive) { archive(stream); }
};

struct BeginHandoff {
  StreamName stream;
  std::uint32_t partition = 0;
  std::vector<NodeId> to;
  void serialize(auto& archive) { archive(stream, partition, to); }
};

struct AbortHandoff {
  StreamName stream;
  std::uint32_t partition = 0;
  void serialize(auto& archive) { archive(stream, partition); }
};

using AdminCommand = std::variant<CreateStream, DeleteStream, BeginHandoff, AbortHandoff>;

}  // namespace weir::wire
