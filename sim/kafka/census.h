#pragma once

#include "sim/kafka/link.h"

namespace weir::sim {

/// Asks each node that is up for its brokers, until they are the nodes that are up or it has had
/// long enough to notice. Keeps the last answers. The faults must have ended.
void take_census(Stage& stage, Session& session, KafkaLink& link);

}  // namespace weir::sim
