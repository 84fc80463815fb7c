#pragma once

// What an administrator does through Kafka. Each goes on until it is done.

#include <cstdint>
#include <string>

#include "sim/kafka/link.h"

namespace weir::sim {

void create_topic(KafkaLink& link, const std::string& topic, std::int32_t partitions,
                  const kafka::Settings& settings);
/// Creates and deletes a topic and a consumer group, which also creates the groups' partition.
void create_group_partition(KafkaLink& link);
void add_partitions(KafkaLink& link, const std::string& topic, std::int32_t count);
/// Has a topic made by using it, alters its settings, and deletes some of its records and a
/// position in it. Reads each change back, for the checks.
void try_scratch_topic(KafkaLink& link, Rng& rng, KafkaRecord& record);

}  // namespace weir::sim
