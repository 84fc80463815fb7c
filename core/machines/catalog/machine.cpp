#include "core/machines/catalog/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/machines/catalog/changes.h"
#include "core/routing/topics.h"

namespace weir::catalog {

CatalogMachine::CatalogMachine(Catalog catalog, trace::Tracer tracer)
    : catalog_(std::move(catalog)), tracer_(tracer) {}

Digest CatalogMachine::digest() const {
  if (std::exchange(digested_, catalog_.version) != catalog_.version) {
    digest_ = Digest(hash(save().view()));
  }
  return digest_;
}

void CatalogMachine::on_current_version() {
  if (let_receipts_last(catalog_)) ++catalog_.version;
  digest_ = Digest(hash(save().view()));
}

Result<void> CatalogMachine::admit(const Bytes& command, std::size_t /*max_message_bytes*/) const {
  if (decode<wire::AdminCommand>(command)) return {};
  return fail(ErrorCode::protocol, "this node does not know that command");
}

void CatalogMachine::query(const Bytes& /*query*/, Completion<Bytes> done) {
  done(encode(catalog_.version));
}

Result<std::string> CatalogMachine::apply(const Bytes& command, WallTime /*stamp*/) {
  return std::visit(
             Overloaded{[this](const wire::BeginHandoff& step) { return begin(step); },
                        [this](const wire::AbortHandoff& step) { return abort(step); },
                        [this](const auto& other) { return change(catalog_, other); }},
             static_cast<const wire::AdminCommand&>(decode<wire::AdminCommand>(command).value()))
      .map([this] { return encode_string(++catalog_.version); });
}

Result<CatalogMachine::Found> CatalogMachine::find(const wire::DestinationName& name,
                                                   std::uint32_t index) {
  const Result<Destination*> destination = find_destination(catalog_, std::nullopt, name);
  if (!destination) return fail(destination.error());
  std::vector<Partition>& partitions = (*destination)->partitions;
  if (index >= partitions.size()) {
    return fail(routing::no_such_partition(name.name, index, partitions.size()));
  }
  return Found{&partitions[index], *destination};
}

Result<void> CatalogMachine::begin(const wire::BeginHandoff& command) {
  const Result<Found> found = find({command.namespace_name, command.name}, command.partition);
  if (!found) return fail(found.error());
  if (command.to.empty()) {
    return fail(ErrorCode::invalid_argument, "a handoff needs a node to go to");
  }
  std::vector<Member> members;
  for (const NodeId id : command.to) {
    const auto node = catalog_.nodes.find(id);
    if (node == catalog_.nodes.end()) return fail(no_such_node(id));
    if (Result<void> able = require_host(node->second, *found->destination); !able) return able;
    if (std::ranges::find(members, id, &Member::node) != members.end()) {
      return fail(ErrorCode::invalid_argument, fmt::format("node {} is named twice", id));
    }
    members.push_back(node->second.profile.member);
  }
  if (found->partition->handoff) {
    return fail(ErrorCode::already_exists,
                fmt::format("a handoff of {}/{} is already going on; wait for it or abort it",
                            command.name, command.partition));
  }
  begin_handoff(*found->partition, std::move(members), next_handoff(), /*manual=*/true);
  return {};
}

void CatalogMachine::begin_handoff(Partition& partition, std::vector<Member> members,
                                   HandoffId origin, bool manual) {
  // A partition has one handoff at a time, and each target is a new group.
  WEIR_ASSERT(!partition.handoff);
  WEIR_ASSERT(partition.owner.group < catalog_.next_group);
  partition.handoff = Handoff{next_handoff(),
                              origin,
                              HandoffPhase::moving,
                              partition.owner,
                              {catalog_.next_group, std::move(members)},
                              manual};
  ++catalog_.next_group;
  announce(partition, trace::Decision::begun);
}

Result<void> CatalogMachine::abort(const wire::AbortHandoff& command) {
  const Result<Found> found = find({command.namespace_name, command.name}, command.partition);
  if (!found) return fail(found.error());
  std::optional<Handoff>& handoff = found->partition->handoff;
  if (!handoff) {
    return fail(ErrorCode::not_found,
                fmt::format("no handoff of {}/{} is going on", command.name, command.partition));
  }
  if (handoff->phase == HandoffPhase::committed) {
    return fail(ErrorCode::conflict,
                fmt::format("the handoff of {}/{} is past its commit point, and only goes forward",
                            command.name, command.partition));
  }
  rule(*found->partition, Decision::Kind::abort);
  handoff->again = false;
  return {};
}

Result<void> CatalogMachine::apply_internal(const Bytes& encoded) {
  const std::optional<std::vector<ControllerCommand>> commands =
      decode<std::vector<ControllerCommand>>(encoded);
  if (!commands) {
    return fail(ErrorCode::incompatible, "the catalog's log holds an order of a newer build");
  }
  for (const ControllerCommand& command : *commands) {
    if (std::visit([this](const auto& each) { return follow(each); }, command)) ++catalog_.version;
  }
  return {};
}

bool CatalogMachine::follow(const Decision& decision) {
  bool changed = false;
  for_each_partition(catalog_, [&](Partition& partition, const Destination*) {
    if (partition.handoff && partition.handoff->id == decision.handoff) {
      changed = rule(partition, decision.kind);
    }
  });
  return changed;
}

bool CatalogMachine::follow(const Move& move) {
  bool changed = false;
  for_each_partition(catalog_, [&](Partition& partition, const Destination* destination) {
    if (partition.route() != move.from || partition.handoff) return;
    const std::vector<Member>& owners = partition.owner.members;
    changed = std::ranges::all_of(move.to, [&](Member member) {
      return catalog_.staying(member) && (std::ranges::find(owners, member) != owners.end() ||
                                          catalog_.nodes.at(member.node).can_host(destination));
    });
    if (changed) begin_handoff(partition, move.to, next_handoff(), /*manual=*/false);
  });
  return changed;
}

bool CatalogMachine::follow(const wire::NodeProfile& profile) {
  if (!would_enrol(catalog_, profile)) return false;
  const bool renewed = !catalog_.current(profile.member);
  enrol(catalog_, profile);
  tracer_.probe(Probe::node_reincarnated,
                renewed && catalog_.nodes.at(profile.member.node).former != Incarnation());
  return true;
}

bool CatalogMachine::follow(const Forget& forget) {
  if (!can_forget(catalog_, forget.node)) return false;
  catalog_.nodes.erase(forget.node);
  catalog_.removed.insert(std::ranges::upper_bound(catalog_.removed, forget.node), forget.node);
  return true;
}

bool CatalogMachine::follow(const Balanced& balanced) {
  return balanced.at == catalog_.version && std::exchange(catalog_.rebalancing, false);
}

bool CatalogMachine::follow(const Absence& absence) {
  if (std::exchange(catalog_.absent, absence.nodes) == absence.nodes) return false;
  grow_defaults(catalog_);
  return true;
}

bool CatalogMachine::follow(const Catalog& salvaged) {
  if (salvaged.version <= catalog_.version) return false;
  if (std::exchange(catalog_, salvaged).receipts_may_last) let_receipts_last(catalog_);
  return true;
}

bool CatalogMachine::rule(Partition& partition, Decision::Kind kind) {
  WEIR_ASSERT(partition.handoff.has_value());
  Handoff& handoff = *partition.handoff;
  // The source owns the partition until the commit, and the target from then on.
  WEIR_ASSERT(partition.owner.group ==
              (handoff.phase == HandoffPhase::committed ? handoff.target : handoff.source).group);
  if ((handoff.phase == HandoffPhase::moving) == (kind == Decision::Kind::end)) return false;
  switch (kind) {
    case Decision::Kind::commit:
      handoff.phase = HandoffPhase::committed;
      partition.owner = handoff.target;
      ++partition.epoch;
      partition.pinned = partition.pinned || handoff.manual;
      tracer_.probe(Probe::catalog_moved, partition.id == kCatalogPartition);
      if (partition.moves.size() == wire::kRememberedMoves) {
        partition.moves.erase(partition.moves.begin());
      }
      partition.moves.push_back(handoff.origin);
      WEIR_ASSERT(partition.moves.size() <= wire::kRememberedMoves);
      announce(partition, trace::Decision::committed);
      break;
    case Decision::Kind::abort:
    case Decision::Kind::restart:
      handoff.phase = HandoffPhase::aborted;
      handoff.again = kind == Decision::Kind::restart;
      announce(partition, trace::Decision::aborted);
      break;
    case Decision::Kind::end: {
      announce(partition, trace::Decision::ended);
      Handoff ended = *std::exchange(partition.handoff, std::nullopt);
      tracer_.probe(Probe::handoff_restarted, ended.again);
      // A node cannot have been forgotten while this handoff named it.
      if (ended.again) {
        begin_handoff(partition, std::move(ended.target.members), ended.origin, ended.manual);
      }
      break;
    }
  }
  return true;
}

void CatalogMachine::announce(const Partition& partition, trace::Decision decision) const {
  tracer_.emit(trace::HandoffDecided{partition.id, partition.handoff->id, decision});
}

}  // namespace weir::catalog
