#pragma once

#include <cstdint>

namespace weir::table {

/// The sizes of a table's parts. They decide the bytes of its files, so a leader logs its own, and
/// all replicas use those.
struct Sizes {
  std::uint32_t block_bytes = std::uint32_t{4} << 10U;
  std::uint32_t file_bytes = std::uint32_t{4} << 20U;
  std::uint32_t memtable_bytes = std::uint32_t{2} << 20U;
  /// How many senders of one kind a partition keeps at hand. The others are in its table.
  std::uint32_t senders = 1024;

  [[nodiscard]] bool sound() const {
    constexpr std::uint32_t kMost = std::uint32_t{64} << 20U;
    return block_bytes > 0 && block_bytes <= file_bytes && file_bytes <= kMost &&
           memtable_bytes > 0 && memtable_bytes <= kMost && senders > 0;
  }
  friend bool operator==(const Sizes&, const Sizes&) = default;
  void serialize(auto& archive) { archive(block_bytes, file_bytes, memtable_bytes, senders); }
};

}  // namespace weir::table
