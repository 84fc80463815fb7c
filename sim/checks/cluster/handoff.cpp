// A target starts with just what its source ended with, and only on the catalog's word. A handoff
// is committed or aborted, never both, and the operator is told which.

#include <algorithm>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

using trace::Decision;

/// The last freeze of this handoff, in whichever group.
const Report* freeze_of(const Lineage& lineage, HandoffId handoff) {
  const Report* last = nullptr;
  for (const auto& [group, tenure] : lineage.tenures) {
    for (const auto& [index, report] : tenure.steps) {
      const auto* frozen = std::get_if<trace::Frozen>(&report->event);
      if (frozen != nullptr && frozen->handoff == handoff) last = report;
    }
  }
  return last;
}

void check_inherited_log(const Lineage& lineage, const trace::HandoffStep& freeze, GroupId target,
                         Judge& judge) {
  const auto source = lineage.applied.find(freeze.route.group);
  const auto heir = lineage.applied.find(target);
  if (source == lineage.applied.end() || heir == lineage.applied.end()) return;
  for (const auto& [index, copy] : heir->second) {
    const auto original = source->second.find(index);
    if (index > freeze.index || original == source->second.end()) continue;
    judge.expect(std::get<trace::Applied>(original->second->event).digest ==
                     std::get<trace::Applied>(copy->event).digest,
                 {original->second, copy},
                 "The source and the target of handoff {} differ at index {}.", freeze.handoff,
                 index);
  }
}

void check_activation(const Lineage& lineage, const Report& activation, Judge& judge) {
  const trace::HandoffStep& start = *step_of(activation);
  judge.expect(lineage.decision(start.handoff, Decision::committed) != nullptr, {&activation},
               "The target of handoff {} became active though the catalog never committed it.",
               start.handoff);
  const Report* freeze = freeze_of(lineage, start.handoff);
  judge.expect(freeze != nullptr, {&activation},
               "The target of handoff {} became active though its source never froze.",
               start.handoff);
  const trace::HandoffStep& end = *step_of(*freeze);
  const Report* last = lineage.tenure(end.route.group).steps.rbegin()->second;
  judge.expect(last == freeze, {freeze, last, &activation},
               "The source of handoff {} did not stay frozen after its target took over.",
               start.handoff);
  judge.expect(start.digest == end.digest && start.index > end.index, {freeze, &activation},
               "The target of handoff {} did not start with what its source ended with.",
               start.handoff);
  judge.expect(start.route.epoch == end.route.epoch + 1, {freeze, &activation},
               "Handoff {} went from epoch {} to epoch {}.", start.handoff, end.route.epoch,
               start.route.epoch);
  check_inherited_log(lineage, end, start.route.group, judge);
}

void check_decisions(const Case& run, Judge& judge) {
  for (const auto& [key, report] : run.lineage.decisions) {
    const auto [handoff, decision] = key;
    if (decision != Decision::committed) continue;
    const Report* abort = run.lineage.decision(handoff, Decision::aborted);
    judge.expect(abort == nullptr, {report, abort}, "Handoff {} was both committed and aborted.",
                 handoff);
  }
}

/// Whether another handoff of the partition may have begun while this one was awaited.
bool overtaken(const History& history, const Operation& wait, const call::AwaitHandoff& handoff) {
  return std::ranges::any_of(history, [&](const Operation& other) {
    const auto* begin = std::get_if<call::BeginHandoff>(&other.call);
    return begin != nullptr && begin->partition == handoff.partition &&
           other.invoked < wait.completed &&
           (other.answered() ? begin->answer.id > handoff.handoff
                             : other.status() == Status::unknown);
  });
}

/// The same for the controller's own handoffs, which only the trace shows.
bool moved_on(const Lineage& lineage, const Operation& wait, HandoffId handoff) {
  const Report* own = lineage.decision(handoff, Decision::committed);
  if (own == nullptr) own = lineage.decision(handoff, Decision::begun);
  if (own == nullptr) return false;
  const PartitionId partition = std::get<trace::HandoffDecided>(own->event).partition;
  // A handoff that begins again commits under a later id, so the first of these is its own.
  const auto commits = std::ranges::count_if(lineage.decisions, [&](const auto& entry) {
    const auto& later = std::get<trace::HandoffDecided>(entry.second->event);
    return later.partition == partition && later.handoff >= handoff &&
           later.decision == Decision::committed && entry.second->time <= wait.completed.time;
  });
  return commits > 1;
}

void check_answer(const Case& run, const Operation& wait, const call::AwaitHandoff& handoff,
                  Judge& judge) {
  if (wait.error && wait.error->code == ErrorCode::aborted) {
    const Report* commit = run.lineage.decision(handoff.handoff, Decision::committed);
    judge.expect(commit == nullptr, {commit, &wait},
                 "Handoff {} was reported aborted, but was committed.", handoff.handoff);
  }
  if (!wait.answered() || overtaken(run.evidence.history, wait, handoff)) return;
  if (moved_on(run.lineage, wait, handoff.handoff)) return;
  judge.expect(std::ranges::is_permutation(handoff.answer.replicas, handoff.to), {&wait},
               "Handoff {} was reported done with {} on other nodes than were asked for.",
               handoff.handoff, handoff.partition);
}

}  // namespace

void check_handoff(const Case& run, Judge& judge) {
  check_decisions(run, judge);
  for (const auto& [group, tenure] : run.lineage.tenures) {
    if (tenure.activation != nullptr) check_activation(run.lineage, *tenure.activation, judge);
  }
  for (const Operation& operation : run.evidence.history) {
    if (const auto* handoff = std::get_if<call::AwaitHandoff>(&operation.call)) {
      check_answer(run, operation, *handoff, judge);
    }
  }
}

}  // namespace weir::sim
