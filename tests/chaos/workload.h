#pragma once

#include <string>

#include "sim/checks/evidence.h"
#include "sim/world/rng.h"

namespace weir::chaos {

/// Makes a stream, a queue and a state whose names end in `suffix`. Clients use them and hand them
/// off for as long as `faults` runs, on this thread. Then it reads back all that they hold, and
/// deletes them. Throws if the healed cluster does not do some of that.
void gather_evidence(sim::Evidence& evidence, const std::string& suffix, sim::Rng rng,
                     const Callback& faults);

}  // namespace weir::chaos
