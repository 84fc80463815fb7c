#pragma once

// Makes a failure easier to read.

#include "sim/run/stage.h"

namespace weir::sim {

/// Puts a name in the place of each `partition=NUMBER`. Not for text that users wrote.
void name_partitions_in(const Stage& stage, Failure& failure);

/// Adds the last warnings and errors that were logged before it.
void add_logged_lines(const Stage& stage, Failure& failure);

}  // namespace weir::sim
