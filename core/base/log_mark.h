#pragma once

// How far a node's write-ahead log has come. Nodes remember this of one another, which is the only
// way to tell that a directory has been replaced by an older copy of itself.

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <vector>

#include "weir/types.h"

namespace weir {

/// Drawn at random each time that a node starts.
using RunId = Number<struct RunIdTag>;
/// Grows with each start of a node, and whenever a file is full.
using LogFileNumber = Number<struct LogFileNumberTag>;

/// A position up to which the log was durable during one run of the node.
struct LogMark {
  RunId run;
  LogFileNumber file;
  std::uint64_t offset = 0;

  [[nodiscard]] bool before(const LogMark& other) const {
    return std::tie(file, offset) < std::tie(other.file, other.offset);
  }
  void serialize(auto& archive) { archive(run, file, offset); }
};

/// Where each of a directory's latest runs ended, oldest first, and last where the present one
/// began. A first mark without a run stands for all runs up to its place.
using Runs = std::vector<LogMark>;

/// Whether a directory with these runs has lost writes that it had when a peer saw it at `seen`.
inline bool has_forgotten(const Runs& runs, const LogMark& seen) {
  if (runs.empty() || runs.back().run == seen.run) return false;
  const auto run = std::ranges::find(runs, seen.run, &LogMark::run);
  if (run != runs.end()) return run->before(seen);
  return runs.front().run != RunId() || runs.front().before(seen);
}

}  // namespace weir
