// Once every group has a quorum, all work ends within a bound. Until then a request may fail, but
// only in a way that a fault explains.

#include "sim/checks/checks.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

void check_error(const Operation& operation, const Error& error, Judge& judge) {
  // The workloads ask only for what exists, and no fault damages bytes.
  const bool lost_offset =
      error.code == ErrorCode::out_of_range && std::holds_alternative<call::Fetch>(operation.call);
  const bool unexplained =
      lost_offset || error.code == ErrorCode::protocol || error.code == ErrorCode::corrupt;
  judge.expect(!unexplained, {&operation},
               "A valid request failed with '{}', which no fault explains.", to_string(error.code));
}

}  // namespace

void check_liveness(const Case& run, Judge& judge) {
  for (const Operation& operation : run.evidence.history) {
    if (operation.error) check_error(operation, *operation.error, judge);
    const auto* publish = operation.answered_as<call::Publish>();
    if (publish == nullptr) continue;
    for (const Copy& copy : publish->answer.copies) {
      if (const auto* refused = std::get_if<Refused>(&copy.outcome))
        check_error(operation, refused->error, judge);
      if (const auto* unknown = std::get_if<Unknown>(&copy.outcome))
        check_error(operation, unknown->cause, judge);
    }
  }
  for (const Deadline& deadline : run.evidence.deadlines) {
    judge.expect(deadline.met, {&deadline.open},
                 "From {} every group had a quorum, yet {} was not enough for {}.",
                 format_time(deadline.began), format_duration(deadline.bound), deadline.work);
  }
}

}  // namespace weir::sim
