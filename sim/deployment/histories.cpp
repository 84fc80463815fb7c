// How the calls of a `CallHistory` get into the run that is under way.

#include <fmt/core.h>

#include <stdexcept>

#include "sim/deployment/services.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

std::string host_here(Stage& stage) {
  for (const Application* each : stage.applications()) {
    if (each->process() != nullptr && each->process()->runs_now()) return each->host().name();
  }
  const Step step = stage.step_here(Aim::none);
  return step.program != nullptr ? step.program->host().name() : "sim";
}

std::string proof_of(const reports::Exchange& call) {
  const std::string_view result = std::string_view(call.result).substr(call.result.find(' ') + 1);
  return fmt::format("{}..{} {} {} -> {}", format_time(call.invoked.time),
                     call.completed ? format_time(call.completed->time) : "", call.host, call.call,
                     call.completed ? result : "no answer");
}

}  // namespace

std::uint64_t detail::note_call(const std::string& call) {
  Stage* stage = running_stage();
  if (stage == nullptr) return 0;
  std::vector<reports::Exchange>& calls = stage->rollout.own_calls;
  const std::vector<Deployed::Process>& processes = stage->rollout.parts.processes;
  calls.push_back({.invoked = stage->journal.instant(),
                   .host = host_here(*stage),
                   .call = fmt::format("#{} {}", calls.size() + 1, call)});
  if (!processes.empty())
    calls.back().server = processes.size() == 1 ? processes[0].name : "service";
  stage->journal.note(calls.back().host, calls.back().call);
  return calls.size();
}

void detail::note_result(std::uint64_t number, const std::string& result, bool succeeded) {
  Stage* stage = running_stage();
  if (stage == nullptr || number == 0 || number > stage->rollout.own_calls.size()) return;
  reports::Exchange& call = stage->rollout.own_calls[number - 1];
  call.completed = stage->journal.instant();
  call.result = fmt::format("#{} {}", number, result);
  call.succeeded = succeeded;
  stage->journal.note(call.host, fmt::format("#{} -> {}", number, result));
  stage->rollout.count_operation(succeeded ? Status::ok : Status::unknown);
  if (succeeded) stage->take_step({Aim::acknowledgement});
}

void detail::count_histories(std::uint64_t operations) {
  if (Stage* stage = running_stage()) stage->rollout.calls_judged += operations;
}

void detail::convict_history(const std::string& why, const std::vector<std::uint64_t>& calls) {
  Stage* stage = running_stage();
  if (stage == nullptr) throw std::logic_error(why);
  Failure failure{std::string(name(Check::linearizability)), why};
  for (const std::uint64_t number : calls) {
    if (number == 0 || number > stage->rollout.own_calls.size()) continue;
    reports::Exchange& call = stage->rollout.own_calls[number - 1];
    call.proves = true;
    failure.proof.push_back(proof_of(call));
  }
  break_run(*stage, failure);
  throw Failure(failure);
}

}  // namespace weir::sim
