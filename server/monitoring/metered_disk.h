#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "weir/io.h"

namespace weir::server {

struct DiskReadings {
  /// The upper bounds of the buckets, in microseconds.
  static constexpr std::array kSyncBounds{100,     250,       500,      1000,   2500,
                                          5000,    10'000,    25'000,   50'000, 100'000,
                                          250'000, 1'000'000, 5'000'000};

  /// How many syncs fell in each bucket. The last bucket is for those beyond all bounds.
  std::array<std::uint64_t, kSyncBounds.size() + 1> syncs{};
  Duration sync_time{};
  std::uint64_t written_bytes = 0;
  /// The disk's free space, as the node last saw it.
  std::optional<std::uint64_t> free_bytes;
};

/// Passes every call on to `disk`, and keeps `readings`, which must outlive it. Only the syncs of
/// the log are timed, as only those hold up an acknowledgement.
std::unique_ptr<Disk> meter(std::unique_ptr<Disk> disk, Clock& clock, DiskReadings& readings);

}  // namespace weir::server
