#pragma once

// The jobs of Kafka's clients. Each does nothing in a plan that has none.

#include "sim/run/stage.h"

namespace weir::sim {

/// Makes the topic, the other stream that is bound to it, and the partition of the groups.
void start_topic_creation(Stage& stage);

Application::Job kafka_task(Stage& stage, Application& client, const TaskPlan& task);

/// Has each producer get all its batches acknowledged.
void start_producer_drain(Stage& stage);
/// Has each consumer group read to the end, and each node say who is up. Follows
/// `start_producer_drain`.
void start_group_drain(Stage& stage);

/// Has this client read both streams.
void start_topic_audit(Stage& stage, Application& client);

}  // namespace weir::sim
