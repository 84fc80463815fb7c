#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/client/tools/reports.h"

namespace weir::tools {

/// Brings a queue's dead letters back: those that are parked in it, or those that another
/// destination has stored. Gives their number.
Result<std::uint64_t> redrive(const std::string& name, std::optional<std::string> from,
                              Client& client, const Warn& warn);

}  // namespace weir::tools
