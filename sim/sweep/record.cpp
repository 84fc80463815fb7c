#include "sim/sweep/record.h"

#include <utility>

#include "sim/run/run.h"
#include "sim/sweep/sweep.h"

namespace weir::sim {

Result<TimedResult> record_isolated(
    const Plan& plan, const WorkerOptions& options,
    const std::function<Result<void>(const reports::Recording&)>& use) {
  TimedResult first = replay_isolated(plan, options);
  const std::optional<Failure>& failure = first.result.failure;
  Halt halt;
  if (first.died || (failure && failure->check == "determinism")) {
    halt = {failure->event, [&failure] { throw Failure(*failure); }};
  }
  // The worker reports an error as a failure whose event is the error's code.
  const TimedResult second = run_isolated(options, [&]() -> RunResult {
    reports::Recording recording;
    run(plan, nullptr, &recording, halt);
    if (failure && !recording.failure) recording.failure = {failure->check, failure->message};
    const Result<void> used = use(recording);
    const Error error = used ? Error() : used.error();
    return {.failure = Failure{.check = used ? "used" : "error",
                               .message = error.message,
                               .event = static_cast<std::uint64_t>(error.code)}};
  });
  const Failure& told = second.result.failure.value();
  if (second.died) return fail(ErrorCode::aborted, "the run cannot be recorded. " + told.message);
  if (told.check == "error") return fail(static_cast<ErrorCode>(told.event), told.message);
  return first;
}

}  // namespace weir::sim
