#pragma once

// Where in a data directory damage can be put, so that it matters and can be told from a torn
// write.

#include <cstdint>
#include <string>
#include <vector>

#include "sim/plan/names.h"
#include "sim/world/drive.h"

namespace weir::sim {

/// Synced bytes that a checksum covers.
struct Place {
  std::string file;
  /// At the start of a sector.
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

/// Whole files, except in the log: there each batch that recovery needs, but for the last.
std::vector<Place> places_in(const Drive& drive, FileClass files);

/// Whether this is a part of the log that nothing will read again: a file that is no longer needed,
/// or what follows the end that the next file gives for it.
bool is_dead_log(const Drive& drive, const std::string& file, std::uint64_t offset);
/// How many files of the log are no longer needed.
std::uint64_t dead_log_files(const Drive& drive);

}  // namespace weir::sim
