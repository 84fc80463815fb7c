#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "real/loop.h"
#include "weir/io.h"

namespace weir::real {

struct DiskOptions {
  /// How many files can be worked on at once.
  std::size_t threads = 4;
  /// Beyond this many, the least recently used file is closed.
  std::size_t max_open_files = 256;
  /// The directory is not created if it is missing, and nothing in it need be writable.
  bool read_only = false;
};

/// The directory at `path`. Fails if another process holds it.
///
/// Destroying the disk waits for the operations that have begun and drops the rest. No completion
/// runs after that.
Result<std::unique_ptr<Disk>> open_disk(Loop& loop, const std::string& path,
                                        const DiskOptions& options = {});

}  // namespace weir::real
