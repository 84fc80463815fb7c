#pragma once

#include <string>
#include <vector>

#include "sim/kafka/codec.h"

namespace weir::sim::kafka {

/// One request of each kind, in the order of their keys, with something in most fields. `topic`
/// should exist, and none of them deletes it. `id` is its id.
std::vector<Request> sample_requests(const std::string& topic, const Value& id = {});

}  // namespace weir::sim::kafka
