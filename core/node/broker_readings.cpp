// What a broker says of itself. All of it is gathered when it is asked for. Readiness, `status` and
// the metrics take what is wrong from one place, so that they agree.

#include <fmt/core.h>

#include <algorithm>

#include "core/machines/catalog/placement.h"
#include "core/node/broker.h"
#include "core/wire/queue.h"

namespace weir::node {

Broker::Health Broker::health() const {
  Health health{.lost = replicas_.lost().size()};
  for (const auto& [group, replica] : replicas_.all()) {
    if (!replica->scrubber().sound()) ++health.damaged;
  }
  if (catalog() == nullptr) return health;
  catalog::for_each_partition(*catalog(), [&](const catalog::Partition& partition, const auto*) {
    // A member of an earlier data directory counts too: its group lacks this node all the same.
    const catalog::Placement& owner = partition.owner;
    if (std::ranges::find(owner.members, config_.id, &Member::node) == owner.members.end() ||
        replicas_.lost().contains(owner.group)) {
      return;
    }
    const partition::Replica* replica = replicas_.find(owner.group);
    if (replica == nullptr || !replica->caught_up()) ++health.behind;
  });
  return health;
}

std::string Broker::describe_loss(GroupId group, const Error& why, bool with_name) const {
  if (!with_name) return fmt::format("cannot use its replica in group {}; its log says why", group);
  std::string name = fmt::format("group {}", group);
  catalog::for_each_partition(*catalog(), [&](const catalog::Partition& partition, const auto*) {
    if (partition.owner.group == group) name = catalog::name_of(*catalog(), partition.id);
  });
  return fmt::format("cannot use its replica of {}: {}", name, why.message);
}

std::vector<std::string> Broker::problems() const {
  if (shutdown_) return {shutdown_->refusal().message};
  if (catalog() == nullptr) return {view_.unready().message};
  std::vector<std::string> found;
  const auto add = [&](std::string_view what) {
    found.push_back(fmt::format("node {} {}", config_.id, what));
  };
  const Health now = health();
  if (now.lost > 0) {
    const auto& [group, why] = *replicas_.lost().begin();
    // Anyone may ask for readiness, but only a namespace's users may see its names.
    add(describe_loss(group, why, /*with_name=*/catalog()->accounts.empty()));
  }
  if (now.lost > 1) add(fmt::format("has replicas that it cannot use: {}", now.lost));
  if (!view_.fresh()) found.push_back(view_.unready().message);
  if (!catalog()->current(self_)) add("waits to be enrolled");
  if (condition_.disk_full) add("has less free disk than its reserve");
  if (now.damaged > 0) add("has files that await repair");
  if (now.behind > 0) {
    add(fmt::format("has replicas that lack a leader or are catching up: {}", now.behind));
  }
  return found;
}

Result<void> Broker::readiness() const {
  const std::vector<std::string> found = problems();
  if (found.empty()) return {};
  return fail(ErrorCode::unavailable, fmt::format("{}", fmt::join(found, "; ")));
}

Readings Broker::readings() const {
  const Health now = health();
  const table::Memory& tables = usage_.tables;
  Readings read{.traffic = sessions_.traffic(),
                .footprint = footprint(),
                .tables = {tables.cache.bytes(), tables.unflushed, tables.pages_read,
                           tables.bytes_flushed, tables.bytes_merged},
                .published = usage_.published,
                .elections_won = usage_.elections_won,
                .bytes_sideloaded = context_.wal.bytes_sideloaded(),
                .bytes_withdrawn = context_.wal.bytes_withdrawn(),
                .clients = sessions_.clients(),
                .replicas = replicas_.all().size(),
                .behind = now.behind,
                .damaged = now.damaged,
                .lost = now.lost,
                .leads_catalog = controller_.has_value(),
                .disk_full = condition_.disk_full};
  for (const auto& [group, replica] : replicas_.all()) {
    if (!replica->leads()) continue;
    ++read.leaders;
    read.outbox_bytes += replica->shell().outbox_bytes();
    for (const Member& member : replica->members()) {
      read.lag = std::max(read.lag, replica->lag_of(member.node));
    }
  }
  const catalog::Catalog* known = catalog();
  if (known == nullptr) return read;
  for (const auto& [id, node] : known->nodes) {
    if (id != config_.id) read.links[id] = peers_.version(id);
  }
  const auto is_down = [this](Member member) {
    return member.node != config_.id && peers_.heard(member.node) == nullptr;
  };
  const auto is_away = [&](const auto& node) {
    return node.second.state == NodeState::active && is_down(node.second.profile.member);
  };
  if (std::ranges::none_of(known->nodes, is_away)) read.due_to_grow = catalog::count_short(*known);
  catalog::for_each_partition(*known, [&](const catalog::Partition& partition, const auto* owner) {
    if (partition.handoff) ++read.handoffs;
    if (catalog::lacks_replicas(partition, owner) ||
        std::ranges::any_of(partition.owner.members, is_down)) {
      ++read.underreplicated;
    }
    const partition::Replica* replica = replicas_.find(partition.owner.group);
    if (owner == nullptr || replica == nullptr || !replica->leads()) return;
    const wire::DestinationName& name = *view_.owner_of(partition.id)->name;
    if (const auto counts = replica->machine().counts()) {
      if (read.queues.empty() || read.queues.back().name != name.name ||
          read.queues.back().namespace_name != name.namespace_name) {
        read.queues.push_back({name.namespace_name, name.name, {}});
      }
      read.queues.back().counts = wire::sum_of(read.queues.back().counts, *counts);
    }
    for (partition::ConsumerLag& lag : replica->machine().lags())
      read.consumers.push_back({name.namespace_name, name.name, std::move(lag)});
    if (const auto timers = replica->machine().timers())
      read.namespaces[name.namespace_name].timers = timers;
    if (name.name == "$error") {
      std::optional<std::uint64_t>& failures =
          read.namespaces[name.namespace_name].handler_failures;
      failures = failures.value_or(0) + replica->machine().messages();
    }
    if (const auto counts = replica->machine().sessions()) {
      read.session_stores.push_back({name.namespace_name, *counts});
    }
  });
  return read;
}

}  // namespace weir::node
