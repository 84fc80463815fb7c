#include "sim/checks/tracking/record.h"

#include "sim/plan/duration.h"

namespace weir::sim {

Status Submission::status() const {
  if (completed == kNever) return Status::unknown;
  if (!error || answerer != HandlingId()) return Status::ok;
  return error->code == ErrorCode::unknown_outcome ? Status::unknown : Status::failed;
}

const Handling* TrackingRecord::find(HandlingId id) const {
  return id.value >= 1 && id.value <= handlings.size() ? &handlings[id.value - 1] : nullptr;
}

const std::vector<Input>& TrackingRecord::inputs_of(Feed feed) const {
  static const std::vector<Input> none;
  const auto found = inputs.find(feed);
  return found == inputs.end() ? none : found->second;
}

std::string describe(const Handling& handling) {
  return fmt::format("delivery-{} ({} at index {} to {}, generation {}, at {})", handling.id,
                     handling.token, handling.index, handling.consumer, handling.generation,
                     format_time(handling.began.time));
}

}  // namespace weir::sim
