#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/archive.h"

namespace weir::state {

/// A partition's states by key. A look-up or a change takes amortised constant time.
///
/// The rows lie in one array, in an order that follows from the changes alone, so every replica
/// saves the same bytes. The hash index only finds them.
class Table {
 public:
  struct Row {
    std::string key;
    std::string state;
    /// The version of the program that encoded the state.
    std::uint32_t version = 0;
    /// The hash of the key, the state and the version, taken when the row was stored.
    std::uint64_t hash = 0;

    /// False if the row has changed in memory since it was stored.
    [[nodiscard]] bool intact() const;
  };

  /// What a row counts for beyond its key and its state: about the memory that it takes.
  static constexpr std::uint64_t kRowBytes = 96;

  /// Valid until the next change.
  [[nodiscard]] const Row* find(std::string_view key) const;
  /// Replaces a row where it stands, or adds it at the end.
  void put(Row row);
  void erase(std::string_view key);

  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  /// The sum of the rows' hashes, which each change updates in constant time.
  [[nodiscard]] std::uint64_t digest() const { return sum_; }

  /// Appends the rows, unframed, so that loading them needs no second copy.
  void save(std::string& out) const;
  /// Reads to the end of the input.
  [[nodiscard]] bool load(Decoder& decoder);

  static std::uint64_t bytes_of(std::string_view key, std::string_view state) {
    return key.size() + state.size() + kRowBytes;
  }

 private:
  struct Slot {
    /// One more than the row's position; zero in a free slot.
    std::uint32_t row = 0;
    std::uint32_t tag = 0;
  };

  [[nodiscard]] std::uint32_t tag_of(std::string_view key) const;
  /// The key's slot, or the free one where it would go.
  [[nodiscard]] std::size_t probe(std::string_view key, std::uint32_t tag) const;
  void vacate(std::size_t slot);
  void reindex();
  void count(Row& row);
  void discount(const Row& row);

  static constexpr std::size_t kFewestSlots = 8;

  std::vector<Row> rows_;
  /// Open addressing: a power of two in size, and at most half full.
  std::vector<Slot> slots_ = std::vector<Slot>(kFewestSlots);
  std::uint64_t seed_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t sum_ = 0;
};

}  // namespace weir::state
