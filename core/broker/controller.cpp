#include "core/broker/controller.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir::broker {

using Kind = catalog::Ruling::Kind;

void Controller::on_catalog(const catalog::Catalog& catalog) {
  if (std::exchange(version_, catalog.version) == catalog.version) return submit_rulings();
  std::map<HandoffId, Job> earlier = std::exchange(jobs_, {});
  job_of_.clear();
  for (const auto& [name, stream] : catalog.streams) {
    for (const catalog::Partition& partition : stream.partitions) {
      if (!partition.handoff) continue;
      const catalog::Handoff& handoff = *partition.handoff;
      const bool known = earlier.contains(handoff.id);
      Job& job = jobs_[handoff.id] = known ? std::move(earlier.at(handoff.id)) : Job{handoff};
      job_of_[handoff.source.group] = job_of_[handoff.target.group] = handoff.id;
      if (known && std::exchange(job.handoff, handoff).phase == handoff.phase) continue;
      job.ruling.reset();
      direct(job);
    }
  }
  submit_rulings();
}

void Controller::on_progress(partition::Address from, const partition::Progress& progress) {
  const auto id = job_of_.find(from.group);
  if (id == job_of_.end()) return;
  Job& job = jobs_.at(id->second);
  Reports& reports = from.group == job.handoff.source.group ? job.source : job.target;
  reports[from.node] = {progress, context_.now()};
  judge(job);
  if (job.ruling) submit_rulings();
}

void Controller::tick() {
  for (auto& [id, job] : jobs_) {
    judge(job);
    direct(job);
  }
  submit_rulings();
}

void Controller::judge(Job& job) {
  if (job.ruling) return;
  if (job.handoff.phase == HandoffPhase::moving) return judge_move(job);
  // Activation and thaw both end the handoff in the group that goes on.
  const Reports& survivor = job.handoff.phase == HandoffPhase::committed ? job.target : job.source;
  if (std::ranges::any_of(survivor, [&job](const auto& report) {
        return report.second.progress.ended >= job.handoff.id;
      })) {
    job.ruling = Kind::end;
  }
}

void Controller::judge_move(Job& job) {
  const MonotonicTime now = context_.now();
  std::optional<Digest> frozen;
  for (const auto& [node, report] : job.source) {
    if (report.progress.frozen_for == job.handoff.id) frozen = report.progress.digest;
  }
  std::size_t close = 0;
  std::size_t ready = 0;
  for (const auto& [node, report] : job.target) {
    const partition::Progress& progress = report.progress;
    if (progress.close && now - report.received < tuning_.election_timeout) ++close;
    if (!frozen || !progress.voter || progress.frozen_for != job.handoff.id) continue;
    if (progress.digest != *frozen) {
      context_.tracer.notice(trace::Level::error,
                             fmt::format("handoff {} is aborted: the copy on node {} differs from "
                                         "the source",
                                         job.handoff.origin, node));
      job.ruling = Kind::abort;
      return;
    }
    ++ready;
  }
  const std::size_t quorum = job.handoff.target.members.size() / 2 + 1;
  if (ready >= quorum) {
    job.ruling = Kind::commit;
  } else if (job.freezing_since) {
    if (now - *job.freezing_since > tuning_.freeze_timeout) job.ruling = Kind::restart;
  } else if (frozen || close >= quorum) {
    job.freezing_since = now;
    direct(job);
  }
}

void Controller::direct(const Job& job) {
  const catalog::Handoff& handoff = job.handoff;
  switch (handoff.phase) {
    case HandoffPhase::moving: {
      std::optional<partition::HandoffStep> step;
      if (job.freezing_since) step = partition::Freeze{handoff.id, handoff.target.group};
      direct(handoff.source, step, NodeId());
      return direct(handoff.target, std::nullopt, NodeId());
    }
    case HandoffPhase::committed: {
      const auto voter = std::ranges::find_if(handoff.target.members, [&](const Member& member) {
        const auto report = job.target.find(member.node);
        return report != job.target.end() && report->second.progress.voter &&
               context_.transport.reaches(member.node);
      });
      return direct(handoff.target, partition::Activate{handoff.id},
                    voter == handoff.target.members.end() ? NodeId() : voter->node);
    }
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

void Controller::submit_rulings() {
  std::vector<catalog::Ruling> rulings;
  for (const auto& [id, job] : jobs_) {
    if (job.ruling) rulings.push_back({id, *job.ruling});
  }
  if (!rulings.empty()) catalog_.order(encode(rulings));
}

}  // namespace weir::broker
