#include "core/machines/groups/groups.h"

#include <algorithm>
#include <functional>

#include "core/base/assert.h"
#include "core/base/callbacks.h"
#include "core/partition/named_rows.h"

namespace weir::groups {
namespace {

/// A larger group stays at hand, since a row is read and written whole.
constexpr std::size_t kMaxStoredGroupBytes = std::size_t{1} << 20U;
constexpr std::size_t kGroupsInAPage = 2048;
/// A sweep reads every row, so it waits at least this long for more to expire.
constexpr Duration kSweepPause = std::chrono::hours(1);

std::string group_key(const std::string& name) {
  return partition::key_in(partition::Section::machine, name);
}

/// The group in a row, unless its time has run out.
std::optional<Group> group_in(std::string value, PartitionTime now) {
  std::optional<Group> group = decode<Group>(Bytes(std::move(value)));
  if (group && group->due() <= now) group.reset();
  return group;
}

bool is_valid(const wire::GroupStep& step) {
  const auto* join = std::get_if<wire::JoinGroup>(&step.action);
  if (join == nullptr) return step.who.group.size() <= wire::kMaxNameBytes;
  const wire::Candidacy& candidacy = join->candidacy;
  return std::max({step.who.group.size(), join->protocol_type.size(), candidacy.instance.size(),
                   candidacy.host.size()}) <= wire::kMaxNameBytes &&
         step.who.instance == candidacy.instance &&
         candidacy.session_timeout >= wire::kShortestSession &&
         candidacy.session_timeout <= wire::kLongestSession &&
         candidacy.rebalance_timeout >= wire::kShortestSession &&
         candidacy.rebalance_timeout <= wire::kLongestRebalance;
}

}  // namespace

Groups::Groups(Saved saved, storage::FileSet& /*files*/, table::Table& table, trace::Tracer tracer)
    : state_(std::move(saved)), table_(table), tracer_(tracer) {
  for (const auto& entry : state_.groups) index(entry);
}

void Groups::index(const ByName::value_type& entry) {
  const auto& [name, group] = entry;
  dues_.emplace(group.due(), name);
  if (group.empty() && group.bytes() <= kMaxStoredGroupBytes) idle_.emplace(group.due(), name);
  bytes_ += group.bytes();
}

void Groups::unindex(const ByName::value_type& entry) {
  const ByDue::value_type place(entry.second.due(), entry.first);
  dues_.erase(place);
  idle_.erase(place);
  bytes_ -= entry.second.bytes();
}

void Groups::erase(ByName::iterator entry) {
  if (table_.started()) table_.erase(group_key(entry->first));
  state_.groups.erase(entry);
}

const Group* Groups::look_up(const std::string& name, table::Reader& reader,
                             std::optional<Group>& stored) const {
  if (const auto at_hand = state_.groups.find(name); at_hand != state_.groups.end())
    return &at_hand->second;
  table::Lookup row = reader.find(group_key(name));
  stored = row.value ? group_in(std::move(*row.value), now_) : std::nullopt;
  return stored ? &*stored : nullptr;
}

void Groups::recall(const std::string& name) {
  std::optional<Group> stored;
  look_up(name, table_.reader(), stored);
  // It was fetched, unless this entry has deleted it. The memtable then has its tombstone.
  WEIR_ASSERT(!table_.waits());
  if (!stored) return;
  tracer_.probe(Probe::kafka_group_recalled);
  // The row stays, and is replaced when the group next goes there.
  index(*state_.groups.emplace(name, std::move(*stored)).first);
}

void Groups::put_away_idle() {
  while (!idle_.empty() && (state_.groups.size() > table_.sizes().senders ||
                            bytes_ > table_.sizes().group_bytes / 2)) {
    const auto entry = state_.groups.find(idle_.begin()->second);
    table_.put(group_key(entry->first), encode_string(entry->second));
    plan_sweep(entry->second.due());
    unindex(*entry);
    state_.groups.erase(entry);
  }
}

// A partition that version 1 has filled would refuse its next group.
void Groups::on_current_version() { put_away_idle(); }

void Groups::plan_sweep(PartitionTime due) {
  state_.sweep_due = std::min(state_.sweep_due.value_or(PartitionTime::max()),
                              std::max<PartitionTime>(due, now_ + kSweepPause));
}

bool Groups::has_chore() const {
  return state_.sweep_cursor || (state_.sweep_due && *state_.sweep_due <= now_);
}

table::Range Groups::next_to_sweep() const {
  return {group_key(""), group_key(*state_.sweep_cursor), kGroupsInAPage,
          table_.sizes().memtable_bytes / 2 + 1};
}

void Groups::fetch_chore() {
  if (state_.sweep_cursor) table_.fetch_listing(next_to_sweep());
}

void Groups::do_chore() {
  if (!has_chore()) return;
  // The first chore has no page, as the sweep may have become due after the fetch.
  if (!state_.sweep_cursor) {
    state_.sweep_cursor.emplace();
    state_.sweep_due.reset();
    return;
  }
  table::Listing page = table_.take_listing();
  for (auto& [key, value] : page.rows) {
    const std::size_t bytes = key.size() + value.size();
    if (const std::optional<Group> group = group_in(std::move(value), now_)) {
      plan_sweep(group->due());
    } else {
      table_.erase(key);
      table_.note_freed(bytes);
    }
  }
  state_.sweep_cursor = page.next ? std::optional(page.next->substr(1)) : std::nullopt;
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

void Groups::fetch(const Bytes& command) {
  wire::for_each_step<wire::GroupStep>(command, [this](const wire::GroupStep& step) {
    if (!state_.groups.contains(step.who.group)) table_.reader().find(group_key(step.who.group));
  });
}

Result<std::string> Groups::apply(const Bytes& command, WallTime /*stamp*/) {
  std::string verdicts;
  Encoder verdict(verdicts);
  wire::for_each_step<wire::GroupStep>(command,
                                       [&](const wire::GroupStep& step) { verdict(take(step)); });
  state_.digest = Digest(hash(verdicts, hash(command.view(), state_.digest.value)));
  if (table_.started()) put_away_idle();
  return verdicts;
}

wire::GroupVerdict Groups::take(const wire::GroupStep& step) {
  using wire::GroupStatus;
  using Verdict = wire::GroupVerdict;
  const wire::Participant& who = step.who;
  const bool deletes = std::holds_alternative<wire::DeleteGroup>(step.action);
  recall(who.group);
  if (!find(who.group).admits(who)) return {GroupStatus::other_user};
  if (const std::size_t growth = find(who.group).growth(step);
      growth > 0 && bytes_ + growth > table_.sizes().group_bytes) {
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
                 [&](const wire::DeleteOffsets& deletion) {
                   return Verdict{added ? GroupStatus::unknown_group : group.forget(who, deletion)};
                 },
                 [&](const wire::DeleteGroup&) {
                   if (added) return Verdict{GroupStatus::unknown_group};
                   return Verdict{group.empty() ? GroupStatus::done : GroupStatus::not_empty};
                 }},
      step.action);
  tracer_.probe(Probe::kafka_member_replaced, !verdict.replaced.empty());
  tracer_.probe(Probe::kafka_instance_fenced, verdict.status == GroupStatus::fenced_instance);
  if (verdict.status == GroupStatus::done && deletes) {
    erase(place.first);
  } else if (verdict.status != GroupStatus::done && added) {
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
      erase(entry);
    } else {
      tracer_.probe(Probe::kafka_member_expired, entry->second.expire(now) > 0);
      index(*entry);
    }
  }
}

std::optional<PartitionTime> Groups::next_due() const {
  if (dues_.empty()) return state_.sweep_due;
  return std::min(dues_.begin()->first, state_.sweep_due.value_or(PartitionTime::max()));
}

const Group& Groups::find(const std::string& name) const {
  const auto found = state_.groups.find(name);
  return found == state_.groups.end() ? nobody_ : found->second;
}

partition::Readiness Groups::readiness(const Bytes& query) const {
  const std::optional<wire::GroupQuery> decoded = decode<wire::GroupQuery>(query);
  if (!decoded || std::holds_alternative<wire::GetAllPositions>(*decoded))
    return partition::Readiness::settled;
  const bool waits = std::visit(
      Overloaded{
          [this](const wire::AwaitJoin& await) { return !find(await.who.group).joined(await.who); },
          [this](const wire::AwaitSync& await) { return !find(await.who.group).synced(await.who); },
          [](const auto&) { return false; }},
      *decoded);
  return waits ? partition::Readiness::empty : partition::Readiness::current;
}

void Groups::read(auto answer, const Completion<Bytes>& done) {
  table_.read(
      [answer, done](table::Reader& reader) {
        Bytes body = answer(reader);
        if (!reader.waits()) done(std::move(body));
      },
      [done](const Error& why) { done(fail(why)); });
}

void Groups::query(const Bytes& query, Completion<Bytes> done) {
  const std::optional<wire::GroupQuery> decoded = decode<wire::GroupQuery>(query);
  if (!decoded) return done(fail(ErrorCode::protocol, "the query cannot be decoded"));
  // A group in the table has no members, so it answers those that wait as an absent group does.
  std::visit(
      Overloaded{[&](const wire::AwaitJoin& await) {
                   done(encode(find(await.who.group).joined(await.who)));
                 },
                 [&](const wire::AwaitSync& await) {
                   done(encode(find(await.who.group).synced(await.who)));
                 },
                 [&](const wire::GetPositions& request) {
                   read(std::bind_front(&Groups::positions, this, request.who), done);
                 },
                 [&](const wire::GetGroups& request) {
                   const std::set<std::string> names(request.names.begin(), request.names.end());
                   read(std::bind_front(&Groups::reports, this, names), done);
                 },
                 [&](const wire::GetAllPositions&) { done(encode(all_positions())); },
                 [&](const wire::GetGroupPage& request) { list(request.from, std::move(done)); }},
      *decoded);
}

Bytes Groups::positions(const wire::Participant& who, table::Reader& reader) const {
  std::optional<Group> stored;
  const Group* found = look_up(who.group, reader, stored);
  const Group& group = found != nullptr ? *found : nobody_;
  return encode(group.admits(who) ? std::optional(group.positions()) : std::nullopt);
}

wire::AllPositions Groups::all_positions() const {
  wire::AllPositions all;
  std::size_t count = 0;
  for (const bool idle : {false, true}) {
    for (const auto& [name, group] : state_.groups) {
      if (count >= wire::kMaxReportedPositions) return all;
      if (group.empty() != idle) continue;
      std::vector<wire::GroupPosition>& positions = all[name] = group.positions();
      for (wire::GroupPosition& position : positions) position.metadata.clear();
      count += positions.size() + 1;
    }
  }
  return all;
}

Bytes Groups::reports(const std::set<std::string>& names, table::Reader& reader) const {
  std::vector<wire::GroupReport> all;
  for (const std::string& name : names) {
    std::optional<Group> stored;
    if (const Group* group = look_up(name, reader, stored))
      all.push_back(group->report(name, /*with_members=*/true));
  }
  return encode(all);
}

void Groups::list(const std::string& from, Completion<Bytes> done) const {
  partition::AtHand<wire::GroupReport> at_hand;
  auto entry = state_.groups.lower_bound(from);
  for (; entry != state_.groups.end() && at_hand.items.size() < kGroupsInAPage; ++entry)
    at_hand.items.emplace(entry->first, entry->second.report(entry->first, /*with_members=*/false));
  if (entry != state_.groups.end()) at_hand.next = entry->first;
  const auto report_in = [now = now_](const std::string& name, std::string value) {
    const std::optional<Group> group = group_in(std::move(value), now);
    return group ? std::optional(group->report(name, /*with_members=*/false)) : std::nullopt;
  };
  partition::list_named(table_, from, kGroupsInAPage, std::move(at_hand), report_in,
                        std::move(done));
}

}  // namespace weir::groups
