// A replica that starts again still has each vote that it gave, and each entry that it called
// durable. Only a later term may undo either.

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

void check_promise(const Report& given, const Report& restart, Judge& judge) {
  const auto& promise = std::get<trace::Promised>(given.event);
  const auto& found = std::get<trace::Resumed>(restart.event);
  const bool superseded = found.term > promise.term;
  const bool same_term = found.term == promise.term;
  if (promise.candidate != NodeId()) {
    judge.expect(superseded || (same_term && found.candidate == promise.candidate),
                 {&given, &restart},
                 "Node {} voted for node {} in term {} of partition={}, and had forgotten that "
                 "when it started again.",
                 given.node, promise.candidate, promise.term, found.partition);
  } else {
    judge.expect(superseded || (same_term && found.stored >= promise.stored), {&given, &restart},
                 "Node {} told its leader that entry {} of partition={} was on its disk, and did "
                 "not have it when it started again.",
                 given.node, promise.stored, found.partition);
  }
}

}  // namespace

void check_promises(const Case& run, Judge& judge) {
  std::map<std::pair<NodeId, GroupId>, std::vector<const Report*>> open;
  for (const Report& report : run.evidence.reports) {
    if (const auto* promise = std::get_if<trace::Promised>(&report.event)) {
      open[{report.node, promise->group}].push_back(&report);
    } else if (const auto* resumed = std::get_if<trace::Resumed>(&report.event)) {
      for (const Report* given : std::exchange(open[{report.node, resumed->group}], {})) {
        check_promise(*given, report, judge);
      }
    }
  }
}

}  // namespace weir::sim
