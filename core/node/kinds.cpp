// The list of the kinds of partition: how each begins, and how it is loaded.

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/base/assert.h"
#include "core/machines/catalog/machine.h"
#include "core/machines/groups/groups.h"
#include "core/machines/queue/queue.h"
#include "core/machines/schedule/schedule.h"
#include "core/machines/session_store/session_store.h"
#include "core/machines/state/load.h"
#include "core/machines/stream/stream.h"
#include "core/node/replicas.h"

namespace weir::node {
namespace {

using partition::MachineKind;
using LoadedMachine = Result<std::unique_ptr<partition::Machine>>;

constexpr std::uint32_t kCatalogReceiptCapacity = 100'000;

/// One of a destination's partitions, before its first command.
struct NewPartition {
  const catalog::Destination& destination;
  std::uint32_t index;
  /// The replica is in the partition's first Raft group.
  bool founder;
  /// An empty log and its rules, for a machine that stores messages.
  stream::Store::State store;
};

struct PartitionKind {
  MachineKind machine;
  LoadedMachine (*load)(const Bytes& saved, storage::FileSet&, table::Table&, const Programs&,
                        trace::Tracer);
  /// The catalog is no destination, and has neither of these.
  std::optional<wire::DestinationKind> destination{};
  Bytes (*first)(NewPartition) = nullptr;
};

LoadedMachine unknown_kind() {
  return fail(ErrorCode::incompatible, "a partition is of a kind that this build does not know");
}

/// Loads a machine that is made from its saved state, its files and its table if it uses them, and
/// a tracer. The state must pass the `checks`.
template <class Machine, class Saved = typename Machine::Saved, auto... checks>
LoadedMachine load_built_in(const Bytes& saved, storage::FileSet& files, table::Table& table,
                            const Programs& /*programs*/, trace::Tracer tracer) {
  std::optional<Saved> decoded = decode<Saved>(saved);
  if (!decoded || !(checks(*decoded) && ...)) return unknown_kind();
  if constexpr (std::is_constructible_v<Machine, Saved, trace::Tracer>) {
    return std::make_unique<Machine>(std::move(*decoded), tracer);
  } else if constexpr (std::is_constructible_v<Machine, Saved, storage::FileSet&, trace::Tracer>) {
    return std::make_unique<Machine>(std::move(*decoded), files, tracer);
  } else {
    return std::make_unique<Machine>(std::move(*decoded), files, table, tracer);
  }
}

using session_store::SessionStore;

constexpr PartitionKind kPartitionKinds[] = {
    {MachineKind::catalog, load_built_in<catalog::CatalogMachine, catalog::Catalog>},
    {MachineKind::stream, load_built_in<stream::Stream>, wire::DestinationKind::stream,
     [](NewPartition made) {
       made.store.log.label += fmt::format("/{}", made.index);
       return encode(stream::Stream::Saved{std::move(made.store)});
     }},
    {MachineKind::queue, load_built_in<queue::Queue>, wire::DestinationKind::queue,
     [](NewPartition made) { return encode(queue::Queue::Saved{std::move(made.store)}); }},
    {MachineKind::session_store,
     load_built_in<SessionStore, SessionStore::Saved, session_store::is_sound>,
     wire::DestinationKind::session_store,
     [](NewPartition made) {
       return encode(SessionStore::Saved{std::move(made.store.log), {made.store.rules}});
     }},
    {MachineKind::groups, load_built_in<groups::Groups>, wire::DestinationKind::groups,
     [](NewPartition /*made*/) { return encode(groups::Groups::Saved{}); }},
    {MachineKind::schedule, load_built_in<schedule::Schedule>, wire::DestinationKind::schedule,
     [](NewPartition /*made*/) { return encode(schedule::Schedule::Saved{}); }},
    {MachineKind::state,
     [](const Bytes& saved, storage::FileSet& files, table::Table& table, const Programs& programs,
        trace::Tracer tracer) {
       return state::load(saved, table, programs, tracer,
                          [&volume = files.volume()](const Error& why) { volume.fail(why); });
     },
     wire::DestinationKind::state,
     [](NewPartition made) {
       // A learner takes a snapshot before anything else, and may lack the first program.
       const auto& programs = made.destination.programs;
       return state::first_state(made.founder ? programs.front() : programs.back(), made.index,
                                 made.destination.options.partitions);
     }}};

}  // namespace

wire::Rules share_of(wire::Rules rules, std::uint32_t partitions) {
  for (std::uint64_t* limit : {&rules.max_bytes, &rules.max_messages}) {
    if (*limit != 0) *limit = (*limit - 1) / partitions + 1;
  }
  return rules;
}

partition::SavedPartition first_state(const catalog::Catalog& catalog,
                                      const catalog::Assignment& assignment) {
  partition::SavedPartition first{{assignment.partition->first_route()}, {}, {}, {}, {}, {}};
  const catalog::Destination* destination = assignment.destination;
  if (destination == nullptr) {
    first.receipts.limits = {wire::kCatalogReceiptWindow, kCatalogReceiptCapacity};
    first.kind = MachineKind::catalog;
    first.machine = encode(catalog::found(catalog.founders));
    return first;
  }
  const wire::Shape& options = destination->options;
  const auto index =
      static_cast<std::uint32_t>(assignment.partition - destination->partitions.data());
  const bool founder = assignment.placement->group == assignment.partition->first_route().group;
  // Every replica must start from the same state, whenever it is made.
  wire::Rules rules = destination->first_rules;
  first.receipts.limits = destination->first_receipts.value_or(destination->receipts());
  std::uint32_t partitions = destination->partitions_until(CatalogVersion()).front();
  for (const catalog::Growth& growth : destination->growths) {
    if (index < growth.from) break;
    rules = growth.rules;
    first.receipts.limits = growth.receipts;
    partitions = rules.partitions;
  }
  const stream::Store::State store{{assignment.partition->id, options.name, options.segment_bytes},
                                   share_of(rules, partitions)};
  const auto* kind =
      std::ranges::find(kPartitionKinds, destination->kind, &PartitionKind::destination);
  if (kind == std::end(kPartitionKinds)) {
    // A newer node has made it, and the loader will say so.
    first.kind = static_cast<MachineKind>(std::numeric_limits<std::uint8_t>::max());
    return first;
  }
  first.kind = kind->machine;
  first.machine = kind->first({*destination, index, founder, store});
  return first;
}

partition::MachineLoader machine_loader(const Programs& programs, trace::Tracer tracer) {
  return [&programs, tracer](MachineKind kind, const Bytes& saved, storage::FileSet& files,
                             table::Table& table) {
    const auto* found = std::ranges::find(kPartitionKinds, kind, &PartitionKind::machine);
    if (found == std::end(kPartitionKinds)) return unknown_kind();
    return found->load(saved, files, table, programs, tracer);
  };
}

}  // namespace weir::node
