#pragma once

#include <vector>

#include "core/routing/type_filter.h"
#include "core/wire/stream.h"

namespace weir::stream {

/// Takes what a scan asks for from batches that begin at or before `request.from`.
wire::Scanned sift(const std::vector<wire::Batch>& batches, const wire::Scan& request,
                   const routing::TypeFilter& types);

}  // namespace weir::stream
