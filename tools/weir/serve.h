#pragma once

#include <cstdint>

#include "weir/program.h"

namespace weir::cli {

/// As `weir::serve`, but speaking the protocol only up to this version, as an earlier release did.
int serve_up_to(std::uint32_t protocol_version, int argc, char** argv, Programs programs);

}  // namespace weir::cli
