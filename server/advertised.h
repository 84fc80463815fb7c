#pragma once

#include "server/settings.h"

namespace weir::server {

/// Chooses what the node tells clients and peers about where to find it. A wildcard, such as
/// 0.0.0.0, would send each of them to its own machine, so an address of this machine takes its
/// place.
void choose_advertised_addresses(ServerSettings& settings);

}  // namespace weir::server
