#pragma once

#include <cstdint>

namespace weir {

/// What a node holds that grows with its load, and must shrink again.
struct Footprint {
  std::uint64_t applied_log_bytes = 0;
  std::uint64_t unapplied_entries = 0;
  std::uint64_t open_requests = 0;
  /// The producers whose receipts are in memory, and how many may be.
  std::uint64_t receipts = 0;
  std::uint64_t receipt_capacity = 0;
  std::uint64_t subscriptions = 0;
  std::uint64_t subscription_bytes = 0;
  /// Bytes of requests in flight, partly received frames and unsent replies.
  std::uint64_t client_bytes = 0;
  /// Bytes of the segment and index files that the node's replicas need.
  std::uint64_t file_bytes = 0;
  /// Log files from the oldest that a replica needs to the newest.
  std::uint64_t log_files = 0;
  /// `log_files`, plus the older files that the log has not yet released.
  std::uint64_t live_log_files = 0;
  /// In the memtables of the partitions that the node leads, and so can flush.
  std::uint64_t led_memtable_bytes = 0;
  /// By how much memtables exceed the size at which they are flushed.
  std::uint64_t overfull_memtable_bytes = 0;
  /// By how many the ids that count towards a receipt capacity exceed it.
  std::uint64_t ids_over_capacity = 0;
};

}  // namespace weir
