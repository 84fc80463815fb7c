#pragma once

// Faults that are arranged to meet, where chance would seldom bring them together. Each function
// draws whether its combination is added, and adds it only if the scenario lists its faults.

#include "sim/plan/generate/fault_draws.h"

namespace weir::sim {

/// An application's own bugs mostly lie between a handler's steps, which chance seldom hits.
void add_ambushes(FaultDraws& draws);

/// Each phase of a handoff is over within a few round trips, unless its controller is held up.
void add_holdups(FaultDraws& draws);

/// A leader that has just restarted has a short log, so it sends a straggler for a snapshot. Its
/// successor can send the entries instead, and they race the copy.
void add_snapshot_race(FaultDraws& draws);

/// A sole founder can lose its disk only once two more nodes have joined, which chance seldom
/// brings about in time.
void add_founders_loss(FaultDraws& draws);

/// A stream gets a binding while a node is cut off, and a new client begins at that node. Busy
/// clients would hear of the binding from another node first.
void add_stale_bindings(FaultDraws& draws);

/// May open a finished plan with one of two scenes that any other fault would spoil, and so puts
/// its faults off: a read at a leader that has been deposed unawares, or a backup's cut while
/// handlers are at work.
void add_prelude(FaultDraws draws);

}  // namespace weir::sim
