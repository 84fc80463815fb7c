#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/storage/table/file.h"

namespace weir::table {

/// The rows that have changed since a table's last flush. A look-up or a change takes constant
/// time; the rows are sorted only when they are wanted in order.
class Memtable {
 public:
  /// Points into the memtable until its next change.
  struct Held : Row {
    std::uint32_t check = 0;
    /// False if the row has changed in memory since it was put.
    [[nodiscard]] bool intact() const;
  };

  /// Keys that collide under one seed do not under another.
  explicit Memtable(std::uint64_t seed = 0) : seed_(seed) {}

  [[nodiscard]] std::optional<Held> find(std::string_view key) const;
  /// The row must not point into the memtable. Returns a hash of it.
  std::uint64_t put(const Row& row);

  /// The rows whose keys start with `prefix` and are at least `from`, in the order of their keys.
  [[nodiscard]] std::vector<Held> sorted(std::string_view prefix = {},
                                         std::string_view from = {}) const;
  /// In no useful order.
  [[nodiscard]] std::vector<Held> rows() const;
  /// About the memory that the rows need. It follows from the rows alone.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  /// In the arena, before each row's key and value.
  struct Head {
    std::uint32_t key_size = 0;
    std::uint32_t value_size = 0;
    std::uint32_t check = 0;
    bool has_value = false;
    /// False once a later row has replaced this one.
    bool live = true;

    [[nodiscard]] std::size_t size() const { return sizeof(Head) + key_size + value_size; }
  };
  struct Slot {
    /// One more than the row's position in the arena; zero in a free slot.
    std::uint32_t place = 0;
    std::uint32_t tag = 0;
  };

  [[nodiscard]] Head head_at(std::size_t at) const { return load<Head>(&arena_[at]); }
  [[nodiscard]] Held row_at(std::size_t at) const;
  [[nodiscard]] std::uint32_t tag_of(std::string_view key) const;
  /// The key's slot, or the free one where it would go.
  [[nodiscard]] std::size_t probe(std::string_view key, std::uint32_t tag) const;
  void grow();
  /// Frees the space of the replaced rows.
  void compact();

  std::uint64_t seed_;
  std::string arena_;
  /// Open addressing: empty or a power of two in size, and at most half full.
  std::vector<Slot> slots_;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace weir::table
