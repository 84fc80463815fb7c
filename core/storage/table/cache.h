#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <string_view>
#include <vector>

#include "weir/bytes.h"
#include "weir/io.h"

namespace weir::table {

/// The pages that all of a node's tables keep in memory. When it is full, a page goes that has not
/// been used since the clock hand last passed it.
class Cache {
 public:
  class File;

  std::size_t capacity = std::size_t{128} << 20U;

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  struct Page {
    Bytes bytes;
    File* file = nullptr;
    std::uint32_t slot = 0;
  };
  using Place = std::list<Page>::iterator;

  void make_room();

  /// The hand is at the front.
  std::list<Page> pages_;
  std::size_t bytes_ = 0;
};

/// The cached pages of one file, which leave the cache with it.
class Cache::File {
 public:
  explicit File(Cache& cache) : cache_(cache) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  /// Null if the page is not cached. Valid until a page is added to any file.
  [[nodiscard]] const Bytes* find(std::uint32_t slot) {
    if (slot >= slots_.size() || !slots_[slot].cached()) return nullptr;
    slots_[slot].used = true;
    return &slots_[slot].page->bytes;
  }
  /// The same bytes with one step less through memory. Empty if the page is not cached.
  [[nodiscard]] std::string_view view(std::uint32_t slot) {
    if (slot >= slots_.size()) return {};
    slots_[slot].used = slots_[slot].cached();
    return {slots_[slot].data, slots_[slot].size};
  }
  void add(std::uint32_t slot, Bytes page);

 private:
  friend Cache;

  struct Slot {
    Place page;
    const char* data = nullptr;
    std::uint32_t size = 0;
    bool used = false;

    [[nodiscard]] bool cached() const { return data != nullptr; }
  };

  void remove(std::uint32_t slot);

  Cache& cache_;
  std::vector<Slot> slots_;
  std::size_t count_ = 0;
};

/// What a node's tables share.
struct Memory {
  Cache cache;
  /// The bytes in all memtables.
  std::size_t unflushed = 0;
  /// How many tables hold a step of a merge or a range in memory, and those that wait their turn.
  std::size_t stages = 0;
  std::vector<Callback> awaiting_stage;
  /// Each listing that is under way for a client holds a copy of this.
  std::shared_ptr<void> listings = std::make_shared<char>();
  /// Counters for the operator.
  std::uint64_t pages_read = 0;
  std::uint64_t bytes_flushed = 0;
  std::uint64_t bytes_merged = 0;
};

}  // namespace weir::table
