#pragma once

#include <cstdint>
#include <memory>

#include "core/base/trace.h"
#include "core/partition/machine.h"
#include "core/wire/state.h"
#include "weir/program.h"

namespace weir::state {

/// What partition `index` of a new state would save.
Bytes first_state(const wire::ProgramBinding& binding, std::uint32_t index,
                  std::uint32_t partitions);

/// Fails, naming both fingerprints, if `programs` lacks the one that was saved. They outlive the
/// machine. Its commands and queries are `wire::StateCall`, and its orders `wire::ProgramBinding`.
Result<std::unique_ptr<partition::Machine>> load(const Bytes& saved, const Programs& programs,
                                                 trace::Tracer tracer);

}  // namespace weir::state
