#include "core/node/replicas.h"

#include <algorithm>
#include <utility>

#include "core/machines/stream/store.h"

namespace weir::node {
namespace {

/// Where a replica can copy from: the source of the handoff that fills its group, if there is one,
/// and then the group's other members.
std::vector<partition::Address> sources_of(const catalog::Assignment& assignment, NodeId self) {
  std::vector<partition::Address> sources;
  const catalog::Placement& own = *assignment.placement;
  if (const auto& handoff = assignment.partition->handoff;
      handoff && handoff->target.group == own.group) {
    for (const Member& member : handoff->source.members) {
      sources.push_back({member.node, handoff->source.group});
    }
  }
  for (const Member& member : own.members) {
    if (member.node != self) sources.push_back({member.node, own.group});
  }
  return sources;
}

}  // namespace

Replicas::Replicas(const partition::Context& context, Member self, Duration scrub_interval,
                   Events events)
    : context_(context),
      self_(self),
      events_(std::move(events)),
      scrub_interval_(scrub_interval),
      next_scrub_(context.now()) {}

void Replicas::tick() {
  scrub();
  std::vector<partition::Replica*> faulty;
  for (const auto& [group, replica] : replicas_) {
    replica->tick();
    if (replica->fault()) faulty.push_back(replica.get());
  }
  for (partition::Replica* replica : faulty) review(*replica);
  for (auto& [group, spill] : spills_) spill.tick();
  for (const auto& [group, programs] : upgrades_) {
    partition::Replica& replica = *replicas_.at(group);
    const std::uint64_t next = replica.machine().revision() + 1;
    if (next < programs.size() && replica.leads() && !replica.ownership().frozen &&
        (!replica.machine().has_chore() || programs[next].current == programs[next - 1].current)) {
      replica.propose(partition::InternalCommand{encode(programs[next])});
    }
  }
  take_checkpoints();
}

void Replicas::scrub() {
  if (context_.now() < next_scrub_) return;
  for (partition::Replica* replica = find(scrubbing_);
       !replica || !replica->scrubber().scrubbing();) {
    const auto next = replicas_.upper_bound(scrubbing_);
    if (next == replicas_.end()) {
      scrubbing_ = GroupId();
      next_scrub_ = context_.now() + scrub_interval_;
      return;
    }
    scrubbing_ = next->first;
    replica = next->second.get();
    replica->scrubber().scrub();
  }
}

void Replicas::review(partition::Replica& replica) {
  if (!replica.fault()) return;
  const GroupId group = replica.group();
  replica.abandon();
  const std::unique_ptr<partition::Replica> kept = std::move(replicas_.at(group));
  replicas_.erase(group);
  upgrades_.erase(group);
  lose(group, *replica.fault());
  spills_.try_emplace(group, context_.volume, context_.wal, context_.tracer, group);
  if (std::erase(catalog_groups_, group) > 0) events_.catalog_applied();
}

void Replicas::lose(GroupId group, const Error& why) {
  context_.tracer.probe(Probe::replica_lost);
  lost_.emplace(group, why);
  events_.lost(group, why);
}

void Replicas::remove_files(GroupId group) {
  storage::Volume& volume = context_.volume;
  context_.wal.release(group);
  spills_.erase(group);
  volume.remove_replaced(storage::checkpoint_name(group));
  volume.remove_replaced(storage::records_name(group));
  volume.list(lifetime_.guard([&volume, group](const std::vector<FileInfo>& files) {
    for (const FileInfo& file : files) {
      if (storage::parse_group_name(file.name) == group &&
          file.name != storage::checkpoint_name(group) &&
          file.name != storage::records_name(group)) {
        volume.discard(file.name, file.size);
      }
    }
  }));
}

std::vector<partition::Replica*> Replicas::of_catalog() const {
  std::vector<partition::Replica*> found;
  for (const GroupId group : catalog_groups_) found.push_back(replicas_.at(group).get());
  return found;
}

void Replicas::take_checkpoints() {
  const auto at_once = static_cast<std::ptrdiff_t>(context_.caps.checkpoints_at_once);
  std::ptrdiff_t running = std::ranges::count_if(
      replicas_, [](const auto& each) { return each.second->checkpointing(); });
  auto next = replicas_.upper_bound(last_checkpointed_);
  for (std::size_t left = replicas_.size(); left > 0 && running < at_once; --left, ++next) {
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
  return [this, group] {
    if (std::ranges::find(catalog_groups_, group) != catalog_groups_.end())
      events_.catalog_applied();
  };
}

Result<void> Replicas::recover(const storage::Recovered& recovered) {
  for (const auto& [group, why] : recovered.lost) lose(group, why);
  for (const auto& [group, checkpoint] : recovered.replicas) {
    if (checkpoint.distrusted) {
      lose(group, {ErrorCode::corrupt, "it may have lost records with the log that was salvaged"});
      continue;
    }
    auto made = partition::Replica::recover(context_, checkpoint, on_applied(group));
    if (!made && made.error().code != ErrorCode::corrupt) return fail(made.error());
    if (!made) {
      lose(group, made.error());
      set_aside(checkpoint);
      continue;
    }
    partition::Replica& replica = *(replicas_[group] = std::move(*made));
    if (recovered.incomplete.contains(group)) replica.suspect(recovered.incomplete.at(group));
    if (recovered.folded.contains(group)) replica.checkpoint_once_applied();
    review(replica);
    // Its records are at hand, and need not be read again.
    if (spills_.erase(group) > 0) set_aside(checkpoint);
  }
  return {};
}

void Replicas::set_aside(storage::Checkpoint checkpoint) {
  const GroupId group = checkpoint.group;
  const storage::Generation generation = ++checkpoint.generation;
  context_.volume.replace(storage::checkpoint_name(group),
                          storage::seal(storage::kCheckpointFormat, checkpoint), lifetime_.watch(),
                          [this, group, generation] {
                            if (lost_.contains(group))
                              context_.wal.on_checkpoint(group, generation);
                          });
}

Result<void> Replicas::reconcile(const catalog::Catalog& catalog) {
  catalog_groups_.clear();
  upgrades_.clear();
  const std::map<GroupId, catalog::Assignment> named = catalog::assignments(catalog);
  for (auto next = replicas_.begin(); next != replicas_.end();) {
    if (named.contains(next->first)) {
      ++next;
    } else {
      next->second->retire();
      next = replicas_.erase(next);
    }
  }
  std::erase_if(lost_, [&](const auto& each) {
    if (!named.contains(each.first)) remove_files(each.first);
    return !named.contains(each.first);
  });
  for (const auto& [group, assignment] : named) {
    const std::vector<Member>& members = assignment.placement->members;
    if (std::ranges::find(members, self_) == members.end() || lost_.contains(group)) continue;
    if (!replicas_.contains(group)) {
      auto made = partition::Replica::create(context_, group, members,
                                             first_state(catalog, assignment), on_applied(group));
      if (!made) return fail(made.error());
      replicas_[group] = std::move(*made);
    }
    const std::optional<catalog::Handoff>& handoff = assignment.partition->handoff;
    const bool target = handoff && handoff->target.group == group;
    replicas_.at(group)->set_sources(sources_of(assignment, self_.node),
                                     target ? std::optional(handoff->id) : std::nullopt);
    if (assignment.destination == nullptr) {
      catalog_groups_.push_back(group);
    } else if (assignment.destination->programs.size() > 1) {
      upgrades_[group] = assignment.destination->programs;
    }
  }
  return {};
}

void Replicas::instruct(const catalog::Catalog& catalog) {
  // By namespace, when a stream was last given more partitions.
  std::map<std::string_view, CatalogVersion> grown;
  for (const auto& [name, destination] : catalog.destinations) {
    if (destination.growths.empty()) continue;
    CatalogVersion& latest = grown[name.namespace_name];
    latest = std::max(latest, destination.growths.back().at);
  }
  for (const auto& [name, destination] : catalog.destinations) {
    // A state has no outbox.
    const auto layout =
        destination.programs.empty() ? grown.find(name.namespace_name) : grown.end();
    if (destination.rules.revision == 0 && destination.receipts_revision == 0 &&
        layout == grown.end())
      continue;
    const Bytes command =
        encode(stream::StoreCommand(share_of(destination.rules, destination.options.partitions)));
    for (const catalog::Partition& partition : destination.partitions) {
      catalog::for_each_placement(partition, [&](const catalog::Placement& placement) {
        partition::Replica* replica = find(placement.group);
        if (replica == nullptr) return;
        replica->set_revision(destination.rules.revision, command);
        replica->set_receipt_limits(destination.receipts());
        if (layout != grown.end()) replica->set_layout({layout->second});
      });
    }
  }
}

partition::Replica* Replicas::find(GroupId group) const {
  const auto found = replicas_.find(group);
  return found == replicas_.end() ? nullptr : found->second.get();
}

}  // namespace weir::node
