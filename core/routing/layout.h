#pragma once

// Which of a stream's partitions a key belongs to. Adding partitions moves a key only to one of the
// new ones, and only as many keys as give those an equal share.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/wire/cluster_map.h"
#include "weir/message.h"

namespace weir::routing {

struct Layout {
  std::uint32_t partitions = 1;
  /// The numbers of partitions that the stream has had before, oldest first.
  std::span<const std::uint32_t> earlier{};

  [[nodiscard]] std::uint32_t home_of(std::string_view key) const;
  /// The other partitions that the key has belonged to, oldest first.
  [[nodiscard]] std::vector<std::uint32_t> earlier_homes_of(std::string_view key) const;
};

/// It refers to the map.
inline Layout layout_of(const wire::DestinationMap& stream) {
  return {stream.options.partitions, stream.earlier_partitions};
}

inline std::string_view routing_key(const Message& message) {
  return message.key ? *message.key : message.topic;
}

/// The partition that the message names, else the one for its key, else for its topic.
inline std::uint32_t choose_partition(const Message& message, const Layout& layout) {
  return message.partition ? *message.partition : layout.home_of(routing_key(message));
}

}  // namespace weir::routing
