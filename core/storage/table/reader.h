#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/storage/table/file.h"

namespace weir::table {

class Table;

struct Lookup {
  /// False if the answer needs a page that is being read.
  bool known = true;
  std::optional<std::string> value{};
};

/// Looks keys up without ever waiting. A look-up that lacks a page begins to read it, and is tried
/// again when all reads have ended. The reader holds on to the pages that it has read, so the tries
/// end however small the cache is.
class Reader : public std::enable_shared_from_this<Reader> {
 public:
  /// Called when no read is left, with the error if one has failed.
  using Loaded = std::function<void(Reader&, const std::optional<Error>&)>;

  Reader(Table& table, Loaded loaded) : table_(table), loaded_(std::move(loaded)) {}

  Lookup find(std::string_view key);
  /// Says of each key whether the memtable and the cached filters show that it is absent. For many
  /// new keys that is several times faster than `find`, as their waits for memory overlap.
  [[nodiscard]] std::vector<bool> rule_out(std::span<const std::string_view> keys) const;
  /// Whether a look-up has gone unanswered since the last reads ended.
  [[nodiscard]] bool waits() const { return reading_ > 0; }
  /// The bytes of the pages that it holds or reads.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// Lets its pages go.
  void clear();

 private:
  /// Sets `result` and returns true if the file has a row with this key.
  bool find_in(const Layout& file, std::string_view key, std::uint64_t key_hash, Lookup& result);
  /// Null while the page is being read.
  const Bytes* page(const Layout& file, Extent extent);
  void read(std::uint64_t file, Extent extent);
  /// Reports the file as damaged, once a read has let the caller wait.
  void reject(const Layout& file, Extent extent);
  void on_read();

  Table& table_;
  Loaded loaded_;
  /// By file and slot. A page that is being read is empty.
  std::map<std::pair<std::uint64_t, std::uint32_t>, Bytes> held_;
  std::size_t bytes_ = 0;
  std::size_t reading_ = 0;
  std::optional<Error> failure_;
};

}  // namespace weir::table
