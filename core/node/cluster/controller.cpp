#include "core/node/cluster/controller.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/machines/catalog/placement.h"

// Why a handoff never leaves a partition with two owners, or loses a write.
//
//   moving ------------------------------> committed ---------------> ended
//     |   the target catches up,                 the target logs
//     |   the source logs a freeze,              its activation
//     |   a quorum has the frozen digest
//     +----------------------------------> aborted -----------------> ended
//                                                the source logs a thaw
//
// The phase is in the catalog, whose machine accepts a commit or an abort only while the handoff is
// moving. So exactly one of the two happens, whichever controllers propose them, and however late.
// The controller orders an activation only after a commit, and a thaw only after an abort. It
// commits only when a quorum of the target reports the frozen source's digest, and a frozen source
// takes no writes.
//
// Each step names its handoff, and a partition refuses the steps of one that has ended. So steps
// can be repeated at every tick, and a deposed controller does no harm. The catalog's own handoff
// differs: see `steer_own`.

namespace weir::node {

using Kind = catalog::Decision::Kind;

const catalog::Catalog& Controller::catalog() const {
  return catalog::catalog_of(replica_.machine());
}

void Controller::on_applied() {
  if (std::exchange(version_, catalog().version) == catalog().version) return submit({});
  at_rest_ = catalog::at_rest(catalog()) && catalog::count_short(catalog()) == 0;
  std::map<HandoffId, Job> earlier = std::exchange(jobs_, {});
  job_of_.clear();
  catalog::for_each_partition(
      catalog(), [&](const catalog::Partition& partition, const auto* destination) {
        if (!partition.handoff) return;
        const catalog::Handoff& handoff = *partition.handoff;
        const bool known = earlier.contains(handoff.id);
        Job& job = jobs_[handoff.id] =
            known ? std::move(earlier.at(handoff.id)) : Job{handoff, destination == nullptr};
        job_of_[handoff.source.group] = job_of_[handoff.target.group] = handoff.id;
        if (known && std::exchange(job.handoff, handoff).phase == handoff.phase) return;
        job.decision.reset();
        direct(job);
      });
  submit_plan();
}

void Controller::on_progress(partition::Address from, const partition::Progress& progress) {
  const auto id = job_of_.find(from.group);
  if (id == job_of_.end()) return;
  Job& job = jobs_.at(id->second);
  WEIR_ASSERT(from.group == job.handoff.source.group || from.group == job.handoff.target.group);
  Reports& reports = from.group == job.handoff.source.group ? job.source : job.target;
  reports[from.node] = {progress, context_.now()};
  judge(job);
  if (job.decision) submit({});
}

void Controller::tick() {
  for (auto& [id, job] : jobs_) {
    judge(job);
    direct(job);
  }
  submit_plan();
}

void Controller::judge(Job& job) {
  const auto& frozen = replica_.ownership().frozen;
  if (job.decision || (job.own && frozen && frozen->committed)) return;
  if (job.handoff.phase == HandoffPhase::moving) return judge_move(job);
  // Activation and thaw both end the handoff in the group that goes on.
  const Reports& survivor = job.handoff.phase == HandoffPhase::committed ? job.target : job.source;
  if (std::ranges::any_of(survivor, [&job](const auto& report) {
        return report.second.progress.ended >= job.handoff.id;
      })) {
    job.decision = Kind::end;
  }
}

void Controller::judge_move(Job& job) {
  // A move is decided once: a commit and an abort are never both pending.
  WEIR_ASSERT(job.handoff.phase == HandoffPhase::moving && !job.decision);
  const MonotonicTime now = context_.now();
  std::optional<Digest> frozen;
  for (const auto& [node, report] : job.source) {
    const partition::Progress& progress = report.progress;
    if (progress.frozen_for == job.handoff.id && progress.confirmed) frozen = progress.digest;
  }
  std::size_t close = 0;
  std::size_t ready = 0;
  std::size_t different = 0;
  for (const auto& [node, report] : job.target) {
    const partition::Progress& progress = report.progress;
    if (progress.close && now - report.received < tuning_.election_timeout) ++close;
    if (!frozen || !progress.voter || progress.frozen_for != job.handoff.id) continue;
    ++(progress.digest == *frozen ? ready : different);
  }
  const std::size_t members = job.handoff.target.members.size();
  const std::size_t quorum = catalog::quorum_of(job.handoff.target.members);
  // Abort only if the differing copies leave no quorum. A minority that differs is outvoted once
  // the target is active.
  if (members - different < quorum) {
    context_.tracer.notice(trace::Level::error,
                           fmt::format("handoff {} is aborted: the copies differ from the source",
                                       job.handoff.origin));
    job.decision = Kind::abort;
  } else if (ready >= quorum) {
    job.decision = Kind::commit;
  } else if (job.freezing_since) {
    // Each restart of a handoff raises its id by at least two, which estimates the number of tries.
    // Later tries get more time, or a slow target would never finish.
    const auto tries = 1 + std::min<std::uint64_t>((job.handoff.id - job.handoff.origin) / 2, 7);
    if (now - *job.freezing_since > tuning_.freeze_timeout * static_cast<int>(tries)) {
      job.decision = Kind::restart;
    }
  } else if (frozen || close >= quorum) {
    job.freezing_since = now;
    direct(job);
  }
}

void Controller::direct(const Job& job) {
  const catalog::Handoff& handoff = job.handoff;
  switch (handoff.phase) {
    case HandoffPhase::moving: {
      if (job.own && group() == handoff.target.group) return;
      if (const auto& frozen = replica_.ownership().frozen;
          job.own && frozen && frozen->committed) {
        return activate(job);
      }
      std::optional<partition::HandoffStep> step;
      if (job.freezing_since) step = partition::Freeze{handoff.id, handoff.target.group};
      direct(handoff.source, step, NodeId());
      return direct(handoff.target, std::nullopt, NodeId());
    }
    case HandoffPhase::committed:
      return activate(job);
    case HandoffPhase::aborted:
      return direct(handoff.source, partition::Thaw{handoff.id}, NodeId());
  }
}

void Controller::direct(const catalog::Placement& group, std::optional<partition::HandoffStep> step,
                        NodeId campaigner) {
  for (const Member& member : group.members) {
    context_.transport.send(member.node, {GroupId(), group.group,
                                          partition::Directive{step, member.node == campaigner}});
  }
}

void Controller::activate(const Job& job) {
  // Only the catalog's own handoff is committed before the catalog records it.
  WEIR_ASSERT(job.handoff.phase == HandoffPhase::committed ||
              (job.own && job.handoff.phase == HandoffPhase::moving));
  const catalog::Placement& target = job.handoff.target;
  const auto voter = std::ranges::find_if(target.members, [&](const Member& member) {
    const auto report = job.target.find(member.node);
    return report != job.target.end() && report->second.progress.voter &&
           context_.transport.reaches(member.node);
  });
  direct(target, partition::Activate{job.handoff.id},
         voter == target.members.end() ? NodeId() : voter->node);
}

// A frozen catalog records nothing, so its own handoff is decided by a step in its own log: a
// commit or a thaw. Whichever group goes on then records what has happened.
void Controller::steer_own(Job& job) {
  WEIR_ASSERT(job.own && job.handoff.phase == HandoffPhase::moving);
  const partition::Ownership& ownership = replica_.ownership();
  if (group() == job.handoff.target.group) {
    job.decision = Kind::commit;
  } else if (ownership.ended >= job.handoff.id) {
    if (job.decision != Kind::abort) job.decision = Kind::restart;
  } else if (ownership.frozen && ownership.frozen->committed) {
    if (std::exchange(job.decision, std::nullopt)) activate(job);
  } else if (job.decision == Kind::commit) {
    replica_.propose(partition::Commit{job.handoff.id});
  } else if (job.decision) {
    replica_.propose(partition::Thaw{job.handoff.id});
  }
}

void Controller::submit_plan() {
  // Until the catalog has recorded its own activation, it describes a handoff that could be
  // aborted.
  if (catalog().own.owner.group != group()) return submit({});
  const bool quiet = at_rest_ && !cluster_view_.has_casualties(catalog());
  submit(cluster_view_.peers.gate().with_keys(
      catalog(), quiet ? enrolments(catalog(), cluster_view_) : plan(catalog(), cluster_view_)));
}

void Controller::submit(std::vector<catalog::ControllerCommand> commands) {
  for (auto& [id, job] : jobs_) {
    if (job.own && job.handoff.phase == HandoffPhase::moving) {
      steer_own(job);
      if (replica_.ownership().ended < id) continue;
    }
    if (job.decision) commands.emplace_back(catalog::Decision{id, *job.decision});
  }
  if (!commands.empty() && !replica_.ownership().frozen) {
    replica_.propose(partition::InternalCommand{encode(commands)});
  }
}

}  // namespace weir::node
