#include "core/broker/replicas.h"

#include <algorithm>
#include <utility>

#include "core/machines/catalog/machine.h"
#include "core/machines/stream/stream.h"

namespace weir::broker {
namespace {

using partition::MachineKind;

constexpr std::uint32_t kCatalogReceiptCapacity = 100'000;

partition::SavedPartition first_state(const catalog::Catalog& catalog,
                                      const catalog::Assignment& assignment) {
  partition::SavedPartition first{{assignment.partition->first_route()}, {}, {}, {}, {}, {}};
  if (assignment.stream == nullptr) {
    first.receipts = {wire::kCatalogReceiptWindow, kCatalogReceiptCapacity};
    first.kind = MachineKind::catalog;
    first.machine = encode(catalog::found(catalog.nodes));
  } else {
    const StreamOptions& options = assignment.stream->options;
    first.receipts = {options.receipt_window, options.receipt_capacity};
    first.kind = MachineKind::stream;
    first.machine = encode(stream::Stream::State{options.segment_bytes});
  }
  return first;
}

/// The source of the handoff that fills this group, while there is one, then the group's others.
std::vector<partition::Address> donors_of(const catalog::Assignment& assignment, NodeId self) {
  std::vector<partition::Address> donors;
  const catalog::Placement& own = *assignment.placement;
  if (const auto& handoff = assignment.partition->handoff;
      handoff && handoff->target.group == own.group) {
    for (const Member& member : handoff->source.members) {
      donors.push_back({member.node, handoff->source.group});
    }
  }
  for (const Member& member : own.members) {
    if (member.node != self) donors.push_back({member.node, own.group});
  }
  return donors;
}

}  // namespace

partition::MachineLoader machine_loader(trace::Tracer tracer) {
  return [tracer](MachineKind kind, const Bytes& saved,
                  storage::FileSet& files) -> std::unique_ptr<partition::Machine> {
    switch (kind) {
      case MachineKind::catalog:
        if (auto state = decode<catalog::Catalog>(saved)) {
          return std::make_unique<catalog::CatalogMachine>(std::move(*state), tracer);
        }
        break;
      case MachineKind::stream:
        if (auto state = decode<stream::Stream::State>(saved)) {
          return std::make_unique<stream::Stream>(std::move(*state), files, tracer);
        }
        break;
    }
    return nullptr;
  };
}

Replicas::Replicas(const partition::Context& context, Member self, Callback catalog_applied)
    : context_(context), self_(self), catalog_applied_(std::move(catalog_applied)) {}

void Replicas::take_checkpoints() {
  constexpr std::ptrdiff_t kMaxAtOnce = 3;
  std::ptrdiff_t running = std::ranges::count_if(
      replicas_, [](const auto& each) { return each.second->checkpointing(); });
  auto next = replicas_.upper_bound(last_checkpointed_);
  for (std::size_t left = replicas_.size(); left > 0 && running < kMaxAtOnce; --left, ++next) {
    if (next == replicas_.end()) next = replicas_.begin();
    partition::Replica& replica = *next->second;
    if (replica.checkpointing()) continue;
    replica.checkpoint_if_due([this] { take_checkpoints(); });
    if (!replica.checkpointing()) continue;
    last_checkpointed_ = next->first;
    ++running;
  }
}

Callback Replicas::on_applied(GroupId group) const {
  return group == kCatalogGroup ? catalog_applied_ : [] {};
}

Result<void> Replicas::recover(const std::map<GroupId, storage::Checkpoint>& checkpoints) {
  for (const auto& [group, checkpoint] : checkpoints) {
    auto replica = partition::Replica::recover(context_, checkpoint, on_applied(group));
    if (!replica) return fail(replica.error());
    replicas_[group] = std::move(*replica);
  }
  return {};
}

void Replicas::reconcile(const catalog::Catalog& catalog) {
  const std::map<GroupId, catalog::Assignment> named = catalog::assignments(catalog);
  std::erase_if(replicas_, [&named](const auto& each) {
    if (named.contains(each.first)) return false;
    each.second->retire();
    return true;
  });
  for (const auto& [group, assignment] : named) {
    const std::vector<Member>& members = assignment.placement->members;
    if (std::ranges::find(members, self_) == members.end()) continue;
    if (!replicas_.contains(group)) {
      auto made = partition::Replica::create(context_, group, members,
                                             first_state(catalog, assignment), on_applied(group));
      replicas_[group] = std::move(made);
    }
    replicas_.at(group)->set_donors(donors_of(assignment, self_.node));
  }
}

partition::Replica* Replicas::find(GroupId group) const {
  const auto found = replicas_.find(group);
  return found == replicas_.end() ? nullptr : found->second.get();
}

}  // namespace weir::broker
