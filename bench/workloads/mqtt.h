#pragma once

#include <vector>

#include "bench/comparison.h"
#include "bench/table.h"

namespace weir::bench {

/// QoS 1 into a stream of one node, which is then killed and read back.
traffic::Sample publish_over_mqtt(const Trial& trial, const traffic::Shape& shape);
/// The same to Mosquitto, which has neither persistence nor a subscriber, and so keeps nothing.
/// It is the faster of two runs, with and without `set_tcp_nodelay`.
traffic::Sample publish_to_mosquitto(const Trial& trial, const traffic::Shape& shape);

/// The time from a publish of QoS 0 to its subscriber, with one message in flight, for Weir and for
/// Mosquitto.
std::vector<Finding> qos0_latency(const Trial& trial);

/// A node's memory with 10,000 connections, each with a session and a subscription.
std::vector<Finding> idle_connections(const Trial& trial);

}  // namespace weir::bench
