#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/storage/table/files.h"

namespace weir::table {

/// Files whose keys do not overlap, in the order of their keys.
using Run = std::vector<Layout>;

/// The rows of a run from a key on.
struct ScanInput {
  Run files;
  std::string from;
};

/// Takes a row, or returns false to end the scan before it.
using RowVisitor = std::function<bool(const Row&)>;

/// Visits the newest row of each key in order, tombstones included. `newest` is sorted rows in
/// memory, and the inputs follow from the newest to the oldest. Gives the key of the row that was
/// not taken, or nothing at the end. It reads past the cache, a few blocks at a time, so no turn of
/// the loop does much. `done` may be called at once.
void scan(const Files& files, Bytes newest, std::vector<ScanInput> inputs, RowVisitor visit,
          Completion<std::optional<std::string>> done);

}  // namespace weir::table
