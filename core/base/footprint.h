#pragma once

#include <cstdint>

namespace weir {

/// What a node holds that grows with its load, and must shrink again.
struct Footprint {
  std::uint64_t applied_log_bytes = 0;
  std::uint64_t unapplied_entries = 0;
  std::uint64_t open_requests = 0;
  /// Ids or producers, whichever each replica has more of.
  std::uint64_t receipts = 0;
  std::uint64_t receipt_capacity = 0;
  std::uint64_t subscriptions = 0;
  std::uint64_t subscription_bytes = 0;
  /// Of requests in flight, frames in part and unsent replies.
  std::uint64_t client_bytes = 0;
  /// Of the segments and indexes that its replicas need.
  std::uint64_t file_bytes = 0;
  /// From the oldest that a replica needs to the newest.
  std::uint64_t log_files = 0;
  /// Those, and the ones before them that it has not yet given up.
  std::uint64_t live_log_files = 0;
};

}  // namespace weir
