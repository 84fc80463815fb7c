#pragma once

#include <vector>

#include "core/broker/peers.h"
#include "core/machines/catalog/machine.h"

namespace weir::broker {

/// What the cluster should do next by itself, given the catalog and the nodes that are heard: enrol
/// nodes, give up handoffs that lead nowhere, begin a few that repair, drain or balance, and forget
/// nodes that have left.
std::vector<catalog::Decree> plan(const catalog::Catalog& catalog, const Peers& peers,
                                  bool own_disk_full);

/// While this holds `plan` stops after `enrolments`, whichever nodes are heard.
bool at_rest(const catalog::Catalog& catalog);
/// The plan's first part, which visits no partition.
std::vector<catalog::Decree> enrolments(const catalog::Catalog& catalog, const Peers& peers);

}  // namespace weir::broker
