#pragma once

// One of a table's files: sorted rows that never change (docs/formats.md).
//
//   preamble | block ... block | index | filter page ... filter page
//
// Each part after the preamble is a *page*: a frame whose checksum also covers the file's salt and
// the page's position. A block holds rows, the index has each block's last key, and the filter
// says for nearly every absent key that the file lacks it.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/archive.h"
#include "core/base/ids.h"

namespace weir::table {

/// Nothing stands for a tombstone, which hides the key's older values.
using Value = std::optional<std::string_view>;

struct Row {
  std::string_view key;
  Value value;

  [[nodiscard]] std::size_t bytes() const { return key.size() + value.value_or("").size(); }
};

/// Tells one file from every other, and is the same on every replica.
using Salt = Number<struct TableSaltTag>;

/// Where a page lies. Slots count a file's pages: the filter's, then the index, then the blocks.
struct Extent {
  std::uint32_t slot = 0;
  std::uint32_t at = 0;
  std::uint32_t size = 0;
};

/// All that a table keeps in memory of a file.
struct Layout {
  std::uint64_t number = 0;
  std::string first;
  std::string last;
  std::uint32_t index_at = 0;
  std::uint32_t filter_at = 0;
  std::uint32_t filter_lines = 0;

  [[nodiscard]] bool sound() const;
  [[nodiscard]] std::uint32_t filter_pages() const;
  [[nodiscard]] Extent filter_page(std::uint32_t page) const;
  /// The page of the filter that knows the key with this hash.
  [[nodiscard]] std::uint32_t filter_page_of(std::uint64_t key_hash) const;
  [[nodiscard]] Extent index() const { return {filter_pages(), index_at, filter_at - index_at}; }
  /// The key's line in its page of the filter, given whole.
  [[nodiscard]] const char* filter_line(std::string_view page, std::uint64_t key_hash) const;
  /// The first block whose last key is at least `key`. Nothing if the index is malformed, or the
  /// key is past the file's last.
  [[nodiscard]] std::optional<Extent> block_of(std::string_view index, std::string_view key) const;

  void serialize(auto& archive) { archive(number, first, last, index_at, filter_at, filter_lines); }
};

inline constexpr std::uint32_t kFilterLineBytes = 64;
/// False if the file that has this line in its filter certainly lacks the key.
bool may_hold(const char* line, std::uint64_t key_hash);

/// Where each block ends, by the body of the file's index. None if that is malformed.
std::vector<std::uint32_t> block_ends(std::string_view index);

/// Whether `page` is one whole frame, made for this position of this file.
bool page_intact(std::string_view page, Salt salt, std::uint32_t at);

void append_row(std::string& rows, const Row& row);

/// Calls `visit` with each row until it returns false. The result is false if a row is malformed.
bool for_each_row(const Bytes& rows, auto visit) {
  for (Decoder decoder(rows); !decoder.at_end();) {
    Row row;
    decoder(row.key, row.value);
    if (decoder.failed()) return false;
    if (!visit(row)) break;
  }
  return true;
}

struct BuiltFile {
  Layout layout;
  Bytes contents;
};

class FileBuilder {
 public:
  FileBuilder(std::uint64_t number, Salt salt, std::uint32_t block_bytes);

  /// Keys must come in rising order.
  void add(const Row& row);
  /// The next row begins a block, though the open one may have room.
  void end_block();
  [[nodiscard]] bool empty() const { return hashes_.empty(); }
  [[nodiscard]] std::size_t bytes() const { return out_.size(); }
  /// Needs at least one row.
  [[nodiscard]] BuiltFile finish() &&;

 private:
  void end_page(std::size_t start);

  Layout layout_;
  Salt salt_;
  std::uint32_t block_bytes_;
  std::string out_;
  /// Where the open block starts.
  std::optional<std::size_t> block_;
  std::vector<std::uint64_t> hashes_;
  /// For each block, where it ends in the file and where its last key ends in `index_keys_`.
  std::vector<std::uint32_t> index_ends_;
  std::string index_keys_;
};

}  // namespace weir::table
