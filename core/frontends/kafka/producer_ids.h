#pragma once

// A producer's id is random, but for its lowest byte. That holds the count of destinations that had
// been deleted when the id was given out.
//
// A partition refuses a producer's first batch unless its sequence is 0, since an earlier batch has
// then gone astray. The exception is a topic that has replaced another while the producer ran.

#include <cstdint>

#include "core/wire/cluster_map.h"
#include "weir/io.h"

namespace weir::kafka {

inline std::int64_t new_producer_id(Random& random, const wire::ClusterMap& map) {
  // Some clients hold the id in a double.
  constexpr unsigned kExactBits = 53;
  const std::uint64_t drawn = random.next() >> (64 - kExactBits);
  return static_cast<std::int64_t>((drawn & ~std::uint64_t{0xff}) | (map.deletions & 0xffU));
}

/// Whether the last stream of this name was deleted after the producer got its id. The answer may
/// be wrong once there have been hundreds of deletions since.
inline bool may_have_known_predecessor(std::int64_t producer, const wire::DestinationMap& stream,
                                       const wire::ClusterMap& map) {
  // The last few values are of ids from a node that has heard of more deletions than this one.
  constexpr std::uint64_t kMostTold = 240;
  const std::uint64_t since = (map.deletions - static_cast<std::uint64_t>(producer)) & 0xffU;
  return stream.deletions != 0 && since <= kMostTold && since > map.deletions - stream.deletions;
}

}  // namespace weir::kafka
