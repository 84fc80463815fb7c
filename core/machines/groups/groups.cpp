#include "core/machines/groups/groups.h"

#include <algorithm>

#include "core/base/assert.h"
#include "core/base/callbacks.h"

namespace weir::groups {
namespace {

constexpr std::size_t kMaxGroupsBytes = std::size_t{64} << 20U;

bool is_valid(const wire::GroupStep& step) {
  const auto* join = std::get_if<wire::JoinGroup>(&step.action);
  if (join == nullptr) return step.who.group.size() <= wire::kMaxNameBytes;
  const wire::Candidacy& candidacy = join->candidacy;
  return std::max(step.who.group.size(), join->protocol_type.size()) <= wire::kMaxNameBytes &&
         candidacy.session_timeout >= wire::kShortestSession &&
         candidacy.session_timeout <= wire::kLongestSession &&
         candidacy.rebalance_timeout >= wire::kShortestSession &&
         candidacy.rebalance_timeout <= wire::kLongestRebalance;
}

}  // namespace

Groups::Groups(Saved saved, trace::Tracer tracer) : state_(std::move(saved)), tracer_(tracer) {
  for (const auto& entry : state_.groups) index(entry);
}

void Groups::index(const Table::value_type& entry) {
  dues_.emplace(entry.second.due(), entry.first);
  bytes_ += entry.second.bytes();
}

void Groups::unindex(const Table::value_type& entry) {
  dues_.erase({entry.second.due(), entry.first});
  bytes_ -= entry.second.bytes();
}

Result<void> Groups::admit(const Bytes& command, std::size_t /*max_message_bytes*/) const {
  bool valid = wire::from_consumer(command);
  const bool decoded =
      valid && wire::for_each_step<wire::GroupStep>(command, [&valid](const wire::GroupStep& step) {
        valid = valid && is_valid(step);
      });
  if (decoded && valid) return {};
  return fail(ErrorCode::protocol, "this node does not know that command");
}

Result<std::string> Groups::apply(const Bytes& command, WallTime /*stamp*/) {
  std::string verdicts;
  Encoder verdict(verdicts);
  wire::for_each_step<wire::GroupStep>(command,
                                       [&](const wire::GroupStep& step) { verdict(take(step)); });
  state_.digest = Digest(hash(verdicts, hash(command.view(), state_.digest.value)));
  return verdicts;
}

wire::GroupVerdict Groups::take(const wire::GroupStep& step) {
  using wire::GroupStatus;
  using Verdict = wire::GroupVerdict;
  const wire::Participant& who = step.who;
  const bool deletes = std::holds_alternative<wire::DeleteGroup>(step.action);
  if (!find(who.group).admits(who)) return {GroupStatus::other_user};
  if (const std::size_t growth = find(who.group).growth(step);
      growth > 0 && bytes_ + growth > kMaxGroupsBytes) {
    return {GroupStatus::no_room};
  }
  const auto place = state_.groups.try_emplace(who.group);
  const bool added = place.second;
  Group& group = place.first->second;
  if (!added) unindex(*place.first);
  const Verdict verdict = std::visit(
      Overloaded{[&](const wire::JoinGroup& join) { return group.join(who, join, now_); },
                 [&](const wire::SyncGroup& sync) { return Verdict{group.sync(who, sync, now_)}; },
                 [&](const wire::Heartbeat&) { return Verdict{group.heartbeat(who, now_)}; },
                 [&](const wire::LeaveGroup&) { return Verdict{group.leave(who, now_)}; },
                 [&](const wire::CommitOffsets& commit) {
                   const GroupStatus status = group.commit(who, commit, now_);
                   tracer_.probe(Probe::kafka_commit_fenced, status != GroupStatus::done);
                   return Verdict{status};
                 },
                 [&](const wire::DeleteGroup&) {
                   if (added) return Verdict{GroupStatus::unknown_group};
                   return Verdict{group.empty() ? GroupStatus::done : GroupStatus::not_empty};
                 }},
      step.action);
  if (verdict.status == GroupStatus::done ? deletes : added) {
    state_.groups.erase(place.first);
  } else {
    index(*place.first);
  }
  // Every group is in the index once, under its next deadline.
  WEIR_ASSERT(dues_.size() == state_.groups.size());
  return verdict;
}

Result<void> Groups::apply_internal(const Bytes& /*command*/) {
  return fail(ErrorCode::incompatible, "a partition's log holds an order of a newer build");
}

void Groups::advance(PartitionTime now, WallTime /*wall*/) {
  now_ = now;
  while (!dues_.empty() && dues_.begin()->first <= now) {
    const auto entry = state_.groups.find(dues_.begin()->second);
    WEIR_ASSERT(entry != state_.groups.end());
    state_.digest = Digest(hash(entry->first, state_.digest.value));
    unindex(*entry);
    if (entry->second.empty()) {
      state_.groups.erase(entry);
    } else {
      tracer_.probe(Probe::kafka_member_expired, entry->second.expire(now) > 0);
      index(*entry);
    }
  }
}

std::optional<PartitionTime> Groups::next_due() const {
  return dues_.empty() ? std::nullopt : std::optional(dues_.begin()->first);
}

const Group& Groups::find(const std::string& name) const {
  const auto found = state_.groups.find(name);
  return found == state_.groups.end() ? nobody_ : found->second;
}

partition::Readiness Groups::readiness(const Bytes& query) const {
  const std::optional<wire::GroupQuery> decoded = decode<wire::GroupQuery>(query);
  if (!decoded) return partition::Readiness::settled;
  const bool waits = std::visit(
      Overloaded{
          [this](const wire::AwaitJoin& await) { return !find(await.who.group).joined(await.who); },
          [this](const wire::AwaitSync& await) { return !find(await.who.group).synced(await.who); },
          [](const auto&) { return false; }},
      *decoded);
  return waits ? partition::Readiness::empty : partition::Readiness::current;
}

void Groups::query(const Bytes& query, Completion<Bytes> done) {
  const std::optional<wire::GroupQuery> decoded = decode<wire::GroupQuery>(query);
  if (!decoded) return done(fail(ErrorCode::protocol, "the query cannot be decoded"));
  done(std::visit(
      Overloaded{[this](const wire::AwaitJoin& await) {
                   return encode(find(await.who.group).joined(await.who));
                 },
                 [this](const wire::AwaitSync& await) {
                   return encode(find(await.who.group).synced(await.who));
                 },
                 [this](const wire::GetPositions& request) {
                   const Group& group = find(request.who.group);
                   return encode(group.admits(request.who) ? std::optional(group.positions())
                                                           : std::nullopt);
                 },
                 [this](const wire::GetGroups& request) { return encode(reports(request)); }},
      *decoded));
}

std::vector<wire::GroupReport> Groups::reports(const wire::GetGroups& request) const {
  std::vector<wire::GroupReport> all;
  if (!request.names) {
    for (const auto& [name, group] : state_.groups)
      all.push_back(group.report(name, /*with_members=*/false));
    return all;
  }
  for (const std::string& name : std::set(request.names->begin(), request.names->end())) {
    if (state_.groups.contains(name)) all.push_back(find(name).report(name, /*with_members=*/true));
  }
  return all;
}

}  // namespace weir::groups
