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

std::string Group::holder_of(const std::string& instance) const {
  if (instance.empty()) return {};
  const auto found = std::ranges::find(
      members_, instance,
      [](const auto& each) -> const std::string& { return each.second.candidacy.instance; });
  return found == members_.end() ? std::string() : found->first;
}

GroupStatus Group::identify(const wire::Participant& who) const {
  const auto member = members_.find(who.member);
  if (member != members_.end() &&
      (who.instance.empty() || member->second.candidacy.instance == who.instance))
    return GroupStatus::done;
  return holder_of(who.instance).empty() ? GroupStatus::unknown_member
                                         : GroupStatus::fenced_instance;
}

GroupStatus Group::fence(const wire::Participant& who) const {
  if (const GroupStatus status = identify(who); status != GroupStatus::done) return status;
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
  const bool fresh = step.fresh && !known;
  if (const GroupStatus status = identify(who); !fresh && status != GroupStatus::done)
    return {status};
  const std::string replaced = fresh ? holder_of(who.instance) : std::string();
  if (fresh && replaced != step.replaces) return {GroupStatus::overtaken};
  if (fresh && replaced.empty() && members_.size() >= wire::kMaxGroupMembers)
    return {GroupStatus::too_many_members};
  if ((!empty() && step.protocol_type != protocol_type_) ||
      common_protocol(step.candidacy.protocols, replaced.empty() ? who.member : replaced) ==
          nullptr) {
    return {GroupStatus::no_common_protocol};
  }
  if (!replaced.empty()) {
    auto place = members_.extract(replaced);
    place.key() = who.member;
    members_.insert(std::move(place));
    if (leader_ == replaced) leader_ = who.member;
  }
  if (!who.admin || user_.empty()) user_ = who.user;
  protocol_type_ = step.protocol_type;
  Member& member = members_[who.member];
  const bool same = known && member.candidacy.protocols == step.candidacy.protocols;
  member.candidacy = step.candidacy;
  member.renew(now);
  // While the group syncs, the leader may already have made a share for the id that has gone.
  if (!replaced.empty() && phase_ == GroupPhase::stable && member.metadata(protocol_) != nullptr)
    return {GroupStatus::done, generation_, replaced};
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

void Group::rebalance(PartitionTime now, bool without_the_late) {
  if (empty()) return rest(now);
  if (phase_ != GroupPhase::joining) begin_round(GroupPhase::joining, now);
  const auto waits = [](const auto& each) { return each.second.waiting; };
  if (!without_the_late && !std::ranges::all_of(members_, waits)) return;
  const auto first = std::ranges::find_if(members_, waits);
  if (first == members_.end()) return begin_round(GroupPhase::joining, now);
  // Clients have no room for a larger number. The members find themselves unknown, and join anew.
  if (++generation_ >= std::numeric_limits<wire::Generation>::max() - 1) {
    generation_ = 0;
    members_.clear();
    return rest(now);
  }
  if (!members_.contains(leader_) || !members_.at(leader_).waiting) leader_ = first->first;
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
  if ((!step.protocol_type.empty() && step.protocol_type != protocol_type_) ||
      (!step.protocol.empty() && step.protocol != protocol_)) {
    return GroupStatus::no_common_protocol;
  }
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
  wire::Participant leaver = who;
  if (who.member.empty() && !who.instance.empty()) leaver.member = holder_of(who.instance);
  if (const GroupStatus status = identify(leaver); status != GroupStatus::done) return status;
  members_.erase(leaver.member);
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

GroupStatus Group::forget(const wire::Participant& who, const wire::DeleteOffsets& step) {
  if (!empty() && who.generation != generation_) return GroupStatus::overtaken;
  for (const auto& partition : step.partitions) {
    if (const auto kept = positions_.extract(partition)) position_bytes_ -= bytes_of(kept.mapped());
  }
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
  const bool joining = phase_ == GroupPhase::joining;
  const std::size_t dropped = std::erase_if(members_, [&](const auto& each) {
    const Member& member = each.second;
    const bool late = round_over && (!joining || member.candidacy.instance.empty());
    return !member.waiting && (late || member.deadline <= now);
  });
  rebalance(now, /*without_the_late=*/round_over && joining);
  return dropped;
}

std::optional<wire::Joined> Group::joined(const wire::Participant& who) const {
  if (const GroupStatus status = identify(who); status != GroupStatus::done)
    return wire::Joined{status};
  if (generation_ < who.generation) return std::nullopt;
  wire::Joined answer{GroupStatus::done, generation_, protocol_, leader_, {}, protocol_type_};
  if (who.member != leader_) return answer;
  for (const auto& [id, member] : members_) {
    if (const std::string* metadata = member.metadata(protocol_))
      answer.members.emplace_back(id, *metadata);
    if (!member.candidacy.instance.empty()) answer.instances[id] = member.candidacy.instance;
  }
  return answer;
}

std::optional<wire::Synced> Group::synced(const wire::Participant& who) const {
  if (const GroupStatus status = fence(who); status != GroupStatus::done)
    return wire::Synced{status};
  if (phase_ == GroupPhase::syncing) return std::nullopt;
  if (phase_ != GroupPhase::stable) return wire::Synced{GroupStatus::rebalancing};
  return wire::Synced{GroupStatus::done, members_.at(who.member).assignment, protocol_type_,
                      protocol_};
}

std::vector<wire::GroupPosition> Group::positions() const {
  std::vector<wire::GroupPosition> all;
  all.reserve(positions_.size());
  for (const auto& [partition, position] : positions_) all.push_back(position);
  return all;
}

wire::GroupReport Group::report(const std::string& name, bool with_members) const {
  wire::GroupReport report{name, user_, phase_, protocol_type_, protocol_, {}, generation_};
  if (!with_members) return report;
  for (const auto& [id, member] : members_) {
    const std::string* metadata = member.metadata(protocol_);
    report.members.push_back({id, member.candidacy.client,
                              metadata != nullptr ? *metadata : std::string(), member.assignment,
                              member.candidacy.instance, member.candidacy.host});
  }
  return report;
}

std::size_t Group::bytes() const {
  std::size_t bytes = 4 * kEntryBytes + position_bytes_;
  for (const auto& [id, member] : members_) {
    bytes += kEntryBytes + id.size() + member.candidacy.client.size() + member.assignment.size() +
             member.candidacy.instance.size() + member.candidacy.host.size() +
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
