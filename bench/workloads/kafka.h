#pragma once

#include "bench/comparison.h"
#include "cli/traffic/traffic.h"

namespace weir::bench {

/// With librdkafka's idempotent producer, into a stream. Then the node is killed and read back.
traffic::Sample publish_over_kafka(const Trial& trial, const traffic::Shape& shape);

/// With librdkafka, to the topic `bench`.
traffic::Sample produce_to(const std::string& address, const traffic::Shape& shape);

}  // namespace weir::bench
