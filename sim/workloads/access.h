#pragma once

// Users who put their rights to the test, until the faults end.

#include "sim/hosts/errand.h"

namespace weir::sim {

/// The common name of the certificate of every administrator.
inline constexpr const char* kOperatorName = "operator";

/// An administrator adds these users, and then keeps changing the guest's rights. `kGuardedStream`
/// must exist.
void start_access_tasks(Stage& stage, const std::shared_ptr<const std::uint64_t>& boots);

}  // namespace weir::sim
