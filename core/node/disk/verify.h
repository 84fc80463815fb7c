#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "weir/io.h"

namespace weir::node {

struct Verdict {
  NodeId node;
  std::uint64_t replicas = 0;
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  /// Each names a file. None means that the directory is sound.
  std::vector<Error> problems;
  /// One of the problems is in a table's file, a segment or an index.
  bool mendable = false;
};

/// Checks every checksum in a stopped node's directory, and changes nothing. It goes on for as long
/// as the result is kept.
[[nodiscard]] std::shared_ptr<void> verify(Disk& disk, std::function<void(Verdict)> done);

}  // namespace weir::node
