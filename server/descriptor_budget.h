#pragma once

#include <cstddef>

#include "core/base/callbacks.h"
#include "real/disk.h"
#include "server/log.h"
#include "server/settings.h"

namespace weir::server {

/// Shares out the process's descriptors, so that a crowd of clients cannot leave the disk none.
/// Lowers the node's limits of connections, and `handshakes`, to what there is room for.
real::DiskOptions budget_descriptors(ServerSettings& settings, std::size_t& handshakes,
                                     const Log& log);

/// Logs a shortage of descriptors despite the budget: the system's table is full, or the limit was
/// lowered.
class DescriptorWatch {
 public:
  DescriptorWatch(Clock& clock, const Log& log) : log_(log), next_(clock) { look(); }

 private:
  void look();

  const Log& log_;
  bool short_ = false;
  Timer next_;
};

}  // namespace weir::server
