#pragma once

// The files that `weir::trace_to` writes: one JSON object on each line (docs/formats.md).

#include <string>
#include <vector>

#include "reports/recording.h"

namespace weir::reports {

/// With its line feed.
std::string trace_line(const TrackingEvent& event);

/// Their steps, merged by wall time. An error names the file and the line.
Result<Recording> load_traces(const std::vector<std::string>& paths);

}  // namespace weir::reports
