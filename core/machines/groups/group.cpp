#include "core/machines/groups/group.h"

#include <algorithm>
#include <limits>

#include "core/base/assert.h"
#include "core/base/callbacks.h"

namespace weir::groups {
namespace {

using wire::GroupPhase;
using wire::GroupStatus;

/// How long a group without members stays, with positions and without.
constexpr Duration kPositionsKept = std::chrono::hours(7 * 24);
constexpr Duration kNameKept = std::chrono::minutes(10);
/// What an entry of a table takes, beyond its strings.
constexpr std::size_t kEntryBytes = 192;

std::size_t bytes_of(const std::vector<wire::Labelled>& list) {
  std::size_t bytes = 0;
  for (const auto& [name, content] : list)
    bytes += sizeof(wire::Labelled) + name.size() + content.size();
  return bytes;
}

std::size_t bytes_of(const wire::GroupPosition& position) {
  return kEntryBytes + 2 * position.stream.size() + position.metadata.size();
}

std::size_t excess(std::size_t after, std::size_t before) {
  return after - std::min(after, before);
}

}  // namespace

const std::string* Group::Member::metadata(const std::string& protocol) const {
  const auto found = std::ranges::find(candidacy.protocols, protocol, &wire::Labelled::first);
  return found == candidacy.protocols.end() ? nullptr : &found->second;
}

GroupStatus Group::fence(const wire::Participant& who) const {
  if (!members_.contains(who.member)) return GroupStatus::unknown_member;
  return who.generation == generation_ ? GroupStatus::done : GroupStatus::other_generation;
}

const std::string* Group::common_protocol(const std::vector<wire::Labelled>& protocols,
                                          const std::string& member) const {
  for (const wire::Labelled& protocol : protocols) {
    const auto speaks = [&](const auto& other) {
      return other.first == member || other.second.metadata(protocol.first) != nullptr;
    };
    if (std::ranges::all_of(members_, speaks)) return &protocol.first;
  }
  return nullptr;
}

wire::GroupVerdict Group::join(const wire::Participant& who, const wire::JoinGroup& step,
                               PartitionTime now) {
  const bool known = members_.contains(who.member);
  if (!known && !step.fresh) return {GroupStatus::unknown_member};
  if (!known && members_.size() >= wire::kMaxGroupMembers) return {GroupStatus::too_many_members};
  if ((!empty() && step.protocol_type != protocol_type_) ||
      common_protocol(step.candidacy.protocols, who.member) == nullptr) {
    return {GroupStatus::no_common_protocol};
  }
  if (!who.admin || user_.empty()) user_ = who.user;
  protocol_type_ = step.protocol_type;
  Member& member = members_[who.member];
  const bool same = known && member.candidacy.protocols == step.candidacy.protocols;
  member.candidacy = step.candidacy;
  member.renew(now);
  // A member that joins again unchanged has only missed its answer, and causes no rebalance. The
  // exception is a stable group's leader, which joins again when it sees new partitions.
  if (same &&
      (phase_ == GroupPhase::syncing || (phase_ == GroupPhase::stable && who.member != leader_))) {
    return {GroupStatus::done, generation_};
  }
  if (phase_ != GroupPhase::joining) begin_round(GroupPhase::joining, now);
  member.waiting = true;
  const wire::Generation awaited = generation_ + 1;
  rebalance(now);
  return {GroupStatus::done, awaited};
}

void Group::begin_round(GroupPhase phase, PartitionTime now) {
  // A group is in the phase `empty` exactly while it has no members.
  WEIR_ASSERT(!empty() && phase != GroupPhase::empty);
  phase_ = phase;
  deadline_ = now;
  for (auto& [id, member] : members_) {
    deadline_ = std::max(deadline_, now + member.candidacy.rebalance_timeout);
    if (std::exchange(member.waiting, false)) member.renew(now);
  }
}

void Group::rebalance(PartitionTime now) {
  if (empty()) return rest(now);
  if (phase_ != GroupPhase::joining) begin_round(GroupPhase::joining, now);
  if (!std::ranges::all_of(members_, [](const auto& each) { return each.second.waiting; })) return;
  // Clients have no room for a larger number. The members find themselves unknown, and join anew.
  if (++generation_ >= std::numeric_limits<wire::Generation>::max() - 1) {
    generation_ = 0;
    members_.clear();
    return rest(now);
  }
  if (!members_.contains(leader_)) leader_ = members_.begin()->first;
  const std::string* protocol = common_protocol(members_.at(leader_).candidacy.protocols, leader_);
  protocol_ = protocol != nullptr ? *protocol : std::string();
  for (auto& [id, member] : members_) member.assignment.clear();
  begin_round(GroupPhase::syncing, now);
}

void Group::rest(PartitionTime now) {
  WEIR_ASSERT(empty());
  phase_ = GroupPhase::empty;
  protocol_.clear();
  deadline_ = now + (positions_.empty() ? kNameKept : kPositionsKept);
}

GroupStatus Group::sync(const wire::Participant& who, const wire::SyncGroup& step,
                        PartitionTime now) {
  if (const GroupStatus status = heartbeat(who, now); status != GroupStatus::done) return status;
  if (phase_ == GroupPhase::stable) return GroupStatus::done;
  // Assignments are taken only between the round of joins and the stable phase.
  WEIR_ASSERT(phase_ == GroupPhase::syncing);
  members_.at(who.member).waiting = true;
  if (who.member != leader_) return GroupStatus::done;
  for (const auto& [id, assignment] : step.assignments) {
    if (const auto member = members_.find(id); member != members_.end())
      member->second.assignment = assignment;
  }
  begin_round(GroupPhase::stable, now);
  return GroupStatus::done;
}

GroupStatus Group::heartbeat(const wire::Participant& who, PartitionTime now) {
  if (const GroupStatus status = fence(who); status != GroupStatus::done) return status;
  members_.at(who.member).renew(now);
  return phase_ == GroupPhase::joining ? GroupStatus::rebalancing : GroupStatus::done;
}

GroupStatus Group::leave(const wire::Participant& who, PartitionTime now) {
  if (members_.erase(who.member) == 0) return GroupStatus::unknown_member;
  rebalance(now);
  return GroupStatus::done;
}

GroupStatus Group::commit(const wire::Participant& who, const wire::CommitOffsets& step,
                          PartitionTime now) {
  if (!empty() || who.generation >= 0) {
    if (const GroupStatus status = fence(who); status != GroupStatus::done) return status;
    // During the round of joins a member still owns its old assignment, and may commit. While the
    // group syncs, it owns none.
    if (phase_ == GroupPhase::syncing) return GroupStatus::rebalancing;
    members_.at(who.member).renew(now);
  }
  for (const wire::GroupPosition& position : step.positions) {
    const auto [kept, added] = positions_.try_emplace({position.stream, position.partition});
    position_bytes_ = position_bytes_ + bytes_of(position) - (added ? 0 : bytes_of(kept->second));
    kept->second = position;
  }
  if (!who.admin) user_ = who.user;
  if (empty()) rest(now);
  return GroupStatus::done;
}

PartitionTime Group::due() const {
  PartitionTime due = phase_ == GroupPhase::stable ? PartitionTime::max() : deadline_;
  for (const auto& [id, member] : members_) {
    if (!member.waiting) due = std::min(due, member.deadline);
  }
  return due;
}

std::size_t Group::expire(PartitionTime now) {
  WEIR_ASSERT(!empty());
  const bool round_over = phase_ != GroupPhase::stable && deadline_ <= now;
  const std::size_t dropped = std::erase_if(members_, [&](const auto& each) {
    return !each.second.waiting && (round_over || each.second.deadline <= now);
  });
  rebalance(now);
  return dropped;
}

std::optional<wire::Joined> Group::joined(const wire::Participant& who) const {
  if (!members_.contains(who.member)) return wire::Joined{GroupStatus::unknown_member};
  if (generation_ < who.generation) return std::nullopt;
  wire::Joined answer{GroupStatus::done, generation_, protocol_, leader_};
  if (who.member != leader_) return answer;
  for (const auto& [id, member] : members_) {
    if (const std::string* metadata = member.metadata(protocol_))
      answer.members.emplace_back(id, *metadata);
  }
  return answer;
}

std::optional<wire::Synced> Group::synced(const wire::Participant& who) const {
  if (const GroupStatus status = fence(who); status != GroupStatus::done)
    return wire::Synced{status};
  if (phase_ == GroupPhase::syncing) return std::nullopt;
  if (phase_ != GroupPhase::stable) return wire::Synced{GroupStatus::rebalancing};
  return wire::Synced{GroupStatus::done, members_.at(who.member).assignment};
}

std::vector<wire::GroupPosition> Group::positions() const {
  std::vector<wire::GroupPosition> all;
  all.reserve(positions_.size());
  for (const auto& [partition, position] : positions_) all.push_back(position);
  return all;
}

wire::GroupReport Group::report(const std::string& name, bool with_members) const {
  wire::GroupReport report{name, user_, phase_, protocol_type_, protocol_};
  if (!with_members) return report;
  for (const auto& [id, member] : members_) {
    const std::string* metadata = member.metadata(protocol_);
    report.members.push_back({id, member.candidacy.client,
                              metadata != nullptr ? *metadata : std::string(), member.assignment});
  }
  return report;
}

std::size_t Group::bytes() const {
  std::size_t bytes = 4 * kEntryBytes + position_bytes_;
  for (const auto& [id, member] : members_) {
    bytes += kEntryBytes + id.size() + member.candidacy.client.size() + member.assignment.size() +
             bytes_of(member.candidacy.protocols);
  }
  return bytes;
}

std::size_t Group::growth(const wire::GroupStep& step) const {
  const auto member = members_.find(step.who.member);
  const auto of_join = [&](const wire::JoinGroup& join) {
    const std::size_t after = bytes_of(join.candidacy.protocols);
    return member == members_.end() ? kEntryBytes + after
                                    : excess(after, bytes_of(member->second.candidacy.protocols));
  };
  const auto of_commit = [this](const wire::CommitOffsets& commit) {
    std::size_t bytes = 0;
    for (const wire::GroupPosition& position : commit.positions) {
      const auto kept = positions_.find({position.stream, position.partition});
      bytes += excess(bytes_of(position), kept == positions_.end() ? 0 : bytes_of(kept->second));
    }
    return bytes;
  };
  return std::visit(
      Overloaded{of_join, of_commit,
                 [](const wire::SyncGroup& sync) { return bytes_of(sync.assignments); },
                 [](const auto&) { return std::size_t{0}; }},
      step.action);
}

}  // namespace weir::groups
