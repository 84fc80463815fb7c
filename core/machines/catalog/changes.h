#pragma once

// The administrators' commands. On an error each leaves the catalog as it was. After a success the
// caller advances its version.

#include "core/machines/catalog/catalog.h"
#include "weir/result.h"

namespace weir::catalog {

// destinations.cpp
Result<void> change(Catalog& catalog, const wire::CreateStream& command);
Result<void> change(Catalog& catalog, const wire::CreateState& command);
Result<void> change(Catalog& catalog, const wire::DeleteDestination& command);
Result<void> change(Catalog& catalog, const wire::UpgradeState& command);
/// Says why the node cannot be given a replica of the destination, if it cannot.
Result<void> require_host(const Node& node, const Destination& destination);

// nodes.cpp
Result<void> change(Catalog& catalog, const wire::AddNode& command);
Result<void> change(Catalog& catalog, const wire::DrainNode& command);
/// Whether recording how the node describes itself would change anything.
bool would_enrol(const Catalog& catalog, const wire::NodeProfile& profile);
void enrol(Catalog& catalog, const wire::NodeProfile& profile);
/// Whether the node is leaving, and no group has it any more.
bool can_forget(const Catalog& catalog, NodeId node);
Error no_such_node(NodeId node);

// accounts.cpp
Result<void> change(Catalog& catalog, const wire::AddUser& command);
Result<void> change(Catalog& catalog, const wire::RemoveUser& command);

}  // namespace weir::catalog
