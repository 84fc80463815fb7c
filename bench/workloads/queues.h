#pragma once

#include "bench/load.h"

namespace weir::bench {

/// Fills and drains a durable queue of Weir's and a quorum queue of RabbitMQ's, in turn.
void compare_queues(const Load& load, std::size_t rounds);

}  // namespace weir::bench
