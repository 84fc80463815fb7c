#pragma once

// What one node sends on its link to another, after the handshake. Nothing but pings comes back:
// each direction has a link of its own.

#include <optional>
#include <variant>

#include "core/machines/catalog/catalog.h"
#include "core/partition/messages.h"

namespace weir::broker {

/// Sent every tick. A node that has a newer catalog answers with it.
struct Heartbeat {
  CatalogVersion version;
  /// How long ago this version was known to be the latest. Absent if it never was.
  std::optional<Duration> age;
  bool disk_full = false;
  void serialize(auto& archive) { archive(version, age, disk_full); }
};

struct PeerFrame {
  using Body = std::variant<Heartbeat, catalog::Catalog, partition::Envelope>;

  /// The sender's. Zero until it is part of one.
  ClusterId cluster;
  Body body;
  void serialize(auto& archive) { archive(cluster, body); }
};

}  // namespace weir::broker
