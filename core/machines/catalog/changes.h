#pragma once

// The administrators' commands. On an error each leaves the catalog as it was. After a success the
// caller advances its version.

#include "core/machines/catalog/catalog.h"
#include "weir/result.h"

namespace weir::catalog {

// destinations.cpp
Result<void> change(Catalog& catalog, const wire::CreateStream& command);
Result<void> change(Catalog& catalog, const wire::CreateState& command);
Result<void> change(Catalog& catalog, const wire::CreateQueue& command);
Result<void> change(Catalog& catalog, const wire::UpdateDestination& command);
Result<void> change(Catalog& catalog, const wire::Rebind& command);
Result<void> change(Catalog& catalog, const wire::OpenLogs& command);
Result<void> change(Catalog& catalog, const wire::OpenSessionStore& command);
Result<void> change(Catalog& catalog, const wire::UpdateSessionStore& command);
Result<void> change(Catalog& catalog, const wire::OpenGroups& command);
Result<void> change(Catalog& catalog, const wire::OpenSchedule& command);
Result<void> change(Catalog& catalog, const wire::DeleteDestination& command);
/// Raises the number of replicas that nobody chose, as far as there are nodes for them now.
void grow_defaults(Catalog& catalog);
/// Lifts the receipt windows and capacities that were the defaults of version 1, once. Returns
/// whether a destination has changed.
bool let_receipts_last(Catalog& catalog);
/// No kind means any.
Result<Destination*> find_destination(Catalog& catalog, std::optional<wire::DestinationKind> kind,
                                      const wire::DestinationName& name);

// options.cpp
/// Checks the destination's options and rules, and that the catalog has room for it in place of
/// `replaced`.
Result<void> check_destination(const Catalog& catalog, const Destination& destination,
                               const Destination* replaced);

// programs.cpp
Result<void> change(Catalog& catalog, const wire::UpgradeState& command);
/// Chooses among the programs with this name, and with this version unless it is zero. Takes the
/// newest that `wanted` active nodes run, or else the one that most nodes run.
Result<Fingerprint> find_program(const Catalog& catalog, const std::string& name,
                                 std::uint32_t version, std::size_t wanted);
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
Result<void> change(Catalog& catalog, const wire::AddUsers& command);
Result<void> check_user(const User& user);
/// Whether the user has the right admin on all namespaces.
bool is_administrator(const User& user);

}  // namespace weir::catalog
