// Which member should lead, and which followers a leader can do without. A member whose disk is
// full or slow must cost its group no more than a member that is down.

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/partition/replica.h"

namespace weir::partition {

bool Replica::is_quorum(const std::function<bool(NodeId)>& counts) const {
  return 2 * std::ranges::count_if(members_, counts, &Member::node) > std::ssize(members_);
}

bool Replica::quorum_has_room() const {
  const Transport& transport = context_.transport;
  return is_quorum(
      [&](NodeId node) { return transport.reaches(node) && !transport.disk_full(node); });
}

std::optional<NodeId> Replica::full_member() const {
  if (context_.transport.disk_full(context_.self)) return context_.self;
  for (const Member& member : members_) {
    if (context_.transport.disk_full(member.node) && !quorum_has_room()) return member.node;
  }
  return std::nullopt;
}

bool Replica::spares(NodeId follower, const consensus::Message& message) const {
  // The catalog is small, and a full node must still hear of deletes.
  if (!context_.transport.disk_full(follower) || partition() == kCatalogPartition) return false;
  const auto* append = std::get_if<consensus::AppendEntries>(&message.body);
  const bool takes_space = append != nullptr
                               ? !append->entries.empty()
                               : std::holds_alternative<consensus::OfferSnapshot>(message.body);
  return takes_space && quorum_has_room();
}

bool Replica::fit_to_lead(NodeId member) const {
  constexpr int kSlowerBy = 4;
  const Transport& transport = context_.transport;
  // A leader applies nothing before its own disk has it, however fast the others are.
  const Duration limit = (transport.sync_time(member) - context_.tick / 5) / kSlowerBy;
  const auto much_faster = [&](NodeId other) {
    return transport.reaches(other) && transport.sync_time(other) < limit;
  };
  return !transport.disk_full(member) && (limit <= Duration() || !is_quorum(much_faster));
}

void Replica::review_leadership() {
  WEIR_ASSERT(raft_.has_value());
  const LogIndex recent = std::exchange(last_at_tick_, log_.last());
  const Duration led_for = context_.now() - led_since_;
  if (members_.size() == 1 || led_for < context_.election_timeout) return;
  const auto keeps_up = [&](NodeId member) {
    return member != context_.self && context_.transport.stays(member) &&
           raft_->replicated(member, recent);
  };
  const auto pass_to = [&](const std::function<bool(NodeId)>& wanted, Probe probe) {
    const auto successor = std::ranges::find_if(
        members_, [&](NodeId node) { return keeps_up(node) && wanted(node); }, &Member::node);
    if (successor == members_.end()) return;
    led_since_ = context_.now();
    context_.tracer.probe(probe, raft_->transfer_leadership(successor->node));
  };
  const auto dissents = [this](NodeId node) { return agreement_.dissents(node); };
  const auto fit = [&](NodeId node) { return fit_to_lead(node) && !dissents(node); };
  if (agreement_.outnumbered()) return pass_to(dissents, Probe::outvoted_leader_resigned);
  // The member that could settle a dispute may need entries that only the other side still has.
  const auto left_behind = [&](NodeId node) {
    return node != context_.self && context_.transport.reaches(node) && !keeps_up(node);
  };
  if (disputed_ && led_for > 4 * context_.election_timeout &&
      std::ranges::any_of(members_, left_behind, &Member::node)) {
    return pass_to(dissents, Probe::outvoted_leader_resigned);
  }
  if (stuck_ || !fit_to_lead(context_.self)) return pass_to(fit, Probe::unfit_leader_resigned);
  // The first member is the preferred leader, which spreads leaders over the nodes. A transfer
  // pauses writes, so it is tried seldom.
  constexpr int kElectionTimeoutsBetweenTries = 10;
  const NodeId meant = members_.front().node;
  if (meant != context_.self && !ownership().frozen &&
      led_for >= kElectionTimeoutsBetweenTries * context_.election_timeout) {
    pass_to([&](NodeId node) { return node == meant && fit(node); }, Probe::leadership_returned);
  }
}

}  // namespace weir::partition
