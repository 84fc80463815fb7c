// What a broker says of itself. All of it is gathered when it is asked for.

#include <fmt/core.h>

#include <algorithm>

#include "core/broker/broker.h"
#include "core/machines/queue/queue.h"

namespace weir::broker {

Readings Broker::readings() const {
  Readings read{.traffic = sessions_.traffic(),
                .footprint = footprint(),
                .published = usage_.published,
                .elections_won = usage_.elections_won,
                .clients = sessions_.clients(),
                .replicas = replicas_.all().size(),
                .leads_catalog = controller_.has_value(),
                .disk_full = view_.disk_full()};
  for (const auto& [group, replica] : replicas_.all()) {
    if (!replica->level()) ++read.behind;
    if (!replica->mender().sound()) ++read.damaged;
    if (!replica->leads()) continue;
    ++read.leaders;
    for (const Member& member : replica->members()) {
      read.lag = std::max(read.lag, replica->lag_of(member.node));
    }
  }
  const catalog::Catalog* known = catalog();
  if (known == nullptr) return read;
  for (const auto& [id, node] : known->nodes) {
    if (id != config_.id) read.links[id] = peers_.version(id);
  }
  for (const auto& [group, assignment] : catalog::assignments(*known)) {
    if (group != assignment.partition->owner.group) continue;
    if (assignment.partition->handoff) ++read.handoffs;
    const partition::Replica* replica = replicas_.find(group);
    if (replica && replica->leads() && replica->kind() == partition::MachineKind::queue) {
      const auto& name = *view_.owner_of(replica->partition())->name;
      const auto& machine = static_cast<const queue::Queue&>(replica->machine());
      read.queues.push_back({name.namespace_name, name.name, machine.ledger().counts()});
    }
  }
  return read;
}

Result<void> Broker::readiness() const {
  const auto unready = [this](std::string_view why) {
    return fail(ErrorCode::unavailable, fmt::format("node {} {}", config_.id, why));
  };
  if (departure_) return fail(departure_->refusal());
  if (!view_.catalog() || !view_.fresh()) return fail(view_.unready());
  if (!catalog()->current(self_)) return unready("waits to be enrolled");
  if (view_.disk_full()) return unready("has less free disk than its reserve");
  if (!replicas_.sound()) return unready("has files that await repair");
  std::size_t behind = 0;
  for (const auto& [group, assignment] : catalog::assignments(*catalog())) {
    // A member of an earlier data directory counts too: its group lacks this node all the same.
    const std::vector<Member>& members = assignment.placement->members;
    if (group != assignment.partition->owner.group ||
        std::ranges::find(members, config_.id, &Member::node) == members.end()) {
      continue;
    }
    const partition::Replica* replica = replicas_.find(group);
    if (replica == nullptr || !replica->level()) ++behind;
  }
  if (behind == 0) return {};
  return unready(fmt::format("has replicas that lack a leader or are catching up: {}", behind));
}

}  // namespace weir::broker
