#pragma once

#include <cstdint>

namespace weir::table {

/// The sizes of a table's parts, and the caps that a partition applies with its entries. They
/// decide the bytes of its files and what an entry does, so a leader logs its own, and all replicas
/// use those. A new leader may thus lower a cap below what the partition already holds.
///
/// Entries of version 1 apply with the defaults, so the caps' defaults must not change.
struct Sizes {
  std::uint32_t block_bytes = std::uint32_t{4} << 10U;
  std::uint32_t file_bytes = std::uint32_t{4} << 20U;
  std::uint32_t memtable_bytes = std::uint32_t{2} << 20U;
  /// How many senders of one kind a partition keeps at hand. The others are in its table.
  std::uint32_t senders = 1024;
  /// The producers' receipts at hand. The others are in the table.
  std::uint32_t receipt_bytes = std::uint32_t{32} << 20U;
  /// With this much in receipts of effects, handlers' sends are refused until positions are stored.
  std::uint32_t effect_bytes = std::uint32_t{64} << 20U;
  /// With this many rows in a queue's ledger, no message gets its first delivery.
  std::uint32_t queue_rows = 250'000;
  /// About what one lease may bring into a worker's memory.
  std::uint32_t lease_bytes = std::uint32_t{64} << 20U;
  /// The trackers of one consumer. Further ones are refused.
  std::uint32_t trackers = 1024;
  /// Kafka's groups, with their members and positions. A step that would pass this is refused.
  std::uint32_t group_bytes = std::uint32_t{64} << 20U;

  [[nodiscard]] bool sound() const {
    constexpr std::uint32_t kMost = std::uint32_t{64} << 20U;
    return block_bytes > 0 && block_bytes <= file_bytes && file_bytes <= kMost &&
           memtable_bytes > 0 && memtable_bytes <= kMost && senders > 0 && receipt_bytes > 0 &&
           effect_bytes > 0 && queue_rows > 0 && lease_bytes > 0 && trackers > 0 && group_bytes > 0;
  }
  friend bool operator==(const Sizes&, const Sizes&) = default;
  void serialize(auto& archive) {
    archive(block_bytes, file_bytes, memtable_bytes, senders, receipt_bytes, effect_bytes,
            queue_rows, lease_bytes, trackers, group_bytes);
  }
};

}  // namespace weir::table
