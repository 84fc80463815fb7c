// A reader's place belongs to one stream. A later stream of that name counts from 0 again, so it
// never answers that reader, who would otherwise skip its first messages.

#include <algorithm>

#include "sim/checks/checks.h"

namespace weir::sim {

void check_readers(const Case& run, Judge& judge) {
  for (const Operation& operation : run.evidence.history) {
    const auto* fetch = operation.answered_as<call::Fetch>();
    if (fetch == nullptr || !fetch->follows) continue;
    const Operation& opening = run.evidence.history.at(fetch->follows->value - 1);
    const Timeline& timeline = run.evidence.destinations.at(fetch->partition.stream);
    const auto served_both = [&](const Era& era) {
      return era.settings && timeline.reaches(operation, era.life);
    };
    judge.expect(std::ranges::any_of(timeline.during(opening), served_both), {&opening, &operation},
                 "A reader of {} went on from offset {} in a stream that had been made again.",
                 fetch->partition, fetch->from);
  }
}

}  // namespace weir::sim
