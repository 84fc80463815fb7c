#pragma once

// The grammar of the devices' retained topics, and of the filters that are drawn to match them.

#include <string>
#include <string_view>

#include "sim/world/rng.h"

namespace weir::sim {

/// One of its levels is the owner's name, so no two devices share a topic.
std::string draw_retained_topic(Rng& rng, std::string_view owner);

/// A filter of retained topics, or of the devices' data or wills.
std::string draw_device_filter(Rng& rng);

}  // namespace weir::sim
