#pragma once

#include <string>

#include "reports/recording.h"

namespace weir::reports {

/// An SVG element with a lane for each node, for each partition's leaders and for the faults. It
/// marks the moments of a failure's proof, by their line numbers.
std::string timeline_svg(const Recording& recording);

}  // namespace weir::reports
