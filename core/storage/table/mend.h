#pragma once

// Makes a table whole again after damage to a file of which there is no other copy.
//
// A block's checksum covers its position, so each block stands by itself. The index and the filter
// follow from the blocks: if every block is sound, the file is made again byte for byte.

#include <optional>
#include <string>
#include <vector>

#include "core/storage/table/table.h"

namespace weir::table {

/// Rows may be lost from `first` to `last`. An end may itself be a row that was kept.
struct LostRange {
  std::string first;
  std::string last;
};

/// What can be read of a file.
struct Remnant {
  /// The rows of each sound block, in order.
  std::vector<Bytes> blocks;
  std::vector<LostRange> lost;
};

/// `contents` may be anything, of any length.
Remnant read_remnant(const Layout& layout, Salt salt, const Bytes& contents);

/// A file of the rows from the key `from` on, in the same blocks. Nothing if there is no such row.
std::optional<BuiltFile> rebuild(const Remnant& remnant, std::uint64_t number, Salt salt,
                                 std::string_view from = {});

/// Where a table uses one of its files.
struct FileUse {
  Layout layout;
  /// A merge has passed the keys below this one, and their rows no longer count.
  std::string from;
};

/// Nothing if the table has no file of this number.
std::optional<FileUse> use_of(const State& state, std::uint64_t number);

/// Puts `successor` in the place of the file, or else takes the file out. The digest changes, so
/// that the table never passes for what it was.
void replace_file(State& state, std::uint64_t number, const std::optional<Layout>& successor);

}  // namespace weir::table
