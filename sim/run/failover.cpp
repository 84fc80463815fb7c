#include "sim/run/failover.h"

#include <algorithm>
#include <set>

#include "sim/run/stage.h"

namespace weir::sim {
namespace {

constexpr std::chrono::milliseconds kLookInterval(250);

/// The sum of the starts of the members that could elect a leader, or zero if they are too few.
std::uint64_t electorate(Stage& stage, const std::vector<PlacedReplica>& replicas,
                         const node::ReplicaView& group) {
  std::size_t able = 0;
  std::uint64_t boots = 0;
  for (const PlacedReplica& each : replicas) {
    if (each.view.group != group.group || !each.view.votes || !stage.damage.is_whole(each.node) ||
        stage.failovers.isolated.contains(each.node)) {
      continue;
    }
    ++able;
    boots += stage.cluster.server(each.node).boots();
  }
  return 2 * able > group.members.size() ? boots : 0;
}

/// Whether only other groups have ever led its partition. Their nodes may all be down.
bool awaits_handoff(const Evidence& evidence, const node::ReplicaView& group) {
  bool others = false;
  for (const Report& report : evidence.reports) {
    const auto* change = std::get_if<trace::LeadershipChanged>(&report.event);
    if (change == nullptr || change->partition != group.partition) continue;
    if (change->group == group.group) return false;
    others = true;
  }
  return others;
}

}  // namespace

void FailoverWatch::look(Stage& stage) {
  const Duration now = stage.world.now();
  if (now < next_look_) return;
  // Timers that a skip of idle time has made late are no fault of the nodes'.
  if (hindrances > 0 || now > next_look_ + 4 * kLookInterval) vacancies_.clear();
  next_look_ = now + kLookInterval;
  if (hindrances > 0 || stage.plan.safety_only) return;
  const std::vector<PlacedReplica> replicas = stage.cluster.replicas();
  std::set<PartitionId> led;
  for (const PlacedReplica& each : replicas) {
    if (each.view.leader) led.insert(each.view.partition);
  }
  std::map<PartitionId, Vacancy> still;
  for (const PlacedReplica& each : replicas) {
    const PartitionId partition = each.view.partition;
    if (led.contains(partition)) continue;
    // A handoff's target has no leader until it has its data, and an old owner need have none.
    const auto in_other_group = [&](const PlacedReplica& other) {
      return other.view.partition == partition && other.view.group != each.view.group;
    };
    led.insert(partition);
    if (std::ranges::any_of(replicas, in_other_group)) continue;
    const std::uint64_t boots = electorate(stage, replicas, each.view);
    if (boots == 0 || awaits_handoff(stage.journal.evidence, each.view)) continue;
    const auto before = vacancies_.find(partition);
    const bool goes_on = before != vacancies_.end() && before->second.boots == boots;
    const Vacancy& vacancy = still[partition] = goes_on ? before->second : Vacancy{now, boots};
    Outage& longest = stage.journal.evidence.longest_outage;
    if (now - vacancy.since > longest.to - longest.from) longest = {partition, vacancy.since, now};
  }
  vacancies_ = std::move(still);
}

}  // namespace weir::sim
