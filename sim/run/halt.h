#pragma once

#include <cstdint>

#include "weir/io.h"

namespace weir::sim {

/// `reached` is called once, just before this event. It may end the run by throwing a `Failure`.
struct Halt {
  std::uint64_t event = 0;
  Callback reached{};
};

/// Every run writes here the number of the event that it is about to begin. A worker points it at
/// memory that it shares, so that its parent can tell where it died.
inline std::uint64_t unshared_pulse = 0;
inline volatile std::uint64_t* pulse = &unshared_pulse;

}  // namespace weir::sim
