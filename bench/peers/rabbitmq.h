#pragma once

#include <cstdint>

#include "bench/load.h"

namespace weir::bench {

/// One client's seconds with a durable queue.
struct QueueTimes {
  double fill = 0;
  double drain = 0;
};

/// Starts RabbitMQ on loopback, fills a quorum queue with confirmed messages, and drains it.
QueueTimes fill_and_drain_rabbitmq(const Load& load, std::uint64_t in_flight,
                                   std::uint16_t prefetch);

}  // namespace weir::bench
