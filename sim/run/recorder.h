#pragma once

// Fills in what the pictures need beyond the steps that the journal has recorded as they came.

#include <optional>

#include "sim/faults/injector.h"

namespace weir::sim {

/// While the nodes still run.
void name_partitions(Stage& stage);

/// Keeps each line, and passes it on to `next` if there is one.
Printer recording_printer(reports::Recording& recording, Printer next);

void complete_recording(Stage& stage, const Injector& injector,
                        const std::optional<Failure>& failure);

}  // namespace weir::sim
