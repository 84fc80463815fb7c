// The commands that turn a run into a picture or a page.

#include <fmt/format.h>

#include <algorithm>

#include "reports/page.h"
#include "reports/pictures.h"
#include "reports/render.h"
#include "reports/trace_file.h"
#include "sim/cli/commands.h"
#include "sim/plan/plan_file.h"
#include "sim/run/run.h"
#include "sim/sweep/chance.h"
#include "sim/sweep/record.h"
#include "sim/sweep/reduce.h"

namespace weir::sim::cli {
namespace {

reports::Kind kind_named(const std::string& name) {
  const auto found = std::ranges::find(reports::kKindNames, name);
  if (found != reports::kKindNames.end()) {
    return static_cast<reports::Kind>(found - reports::kKindNames.begin());
  }
  throw UsageError(fmt::format("--kind: expected one of {}, found '{}'",
                               fmt::join(reports::kKindNames, ", "), name));
}

reports::Recording load_recorded(reports::Kind kind, const Arguments& arguments) {
  if (kind != reports::Kind::flow && kind != reports::Kind::sequence) {
    throw UsageError("--trace-file: an application's trace gives the kinds flow and sequence");
  }
  Result<reports::Recording> recording = reports::load_traces(arguments.trace_files);
  if (!recording) throw UsageError(recording.error().message);
  return *std::move(recording);
}

std::vector<reports::Chance> chances_in(const Plan& plan, const Arguments& arguments) {
  constexpr std::chrono::seconds kTimeLimit(20);
  const auto forks = static_cast<std::uint32_t>(number("--forks", arguments.forks, 0, 1000));
  if (forks == 0) return {};
  WorkerOptions options = worker_options(arguments);
  const TimedResult whole = run_isolated(options, [&] { return run(plan); });
  // A run that dies does not tell how far it came, and each fork of one that hangs would hang too.
  if (!whole.result.failure || whole.died || whole.result.failure->check == "endless-loop")
    return {};
  options.workers = usable_cores();
  return chances_of(plan, whole.result, forks, options, kTimeLimit * forks / 8);
}

}  // namespace

int diagram(const std::vector<Scenario>& known, const Arguments& arguments) {
  const reports::Kind kind = kind_named(arguments.kind);
  if (const Result<void> fit = reports::check_format(arguments.output); !fit) {
    throw UsageError("--output: " + fit.error().message);
  }
  const auto draw = [&](const reports::Recording& recording) {
    return reports::draw(recording, kind, arguments.subject).and_then([&](const std::string& dot) {
      return reports::render(dot, arguments.output);
    });
  };
  const Result<void> drawn =
      arguments.trace_files.empty()
          ? record_isolated(chosen_plan(known, arguments), worker_options(arguments), draw)
                .map([](const TimedResult& /*verdict*/) {})
          : draw(load_recorded(kind, arguments));
  if (!drawn && drawn.error().code == ErrorCode::not_found) {
    throw UsageError("--subject: " + drawn.error().message);
  }
  or_fail(drawn);
  fmt::print("wrote {}\n", arguments.output);
  return kSuccess;
}

int report(const std::vector<Scenario>& known, const Arguments& arguments) {
  if (!arguments.output.ends_with(".html") && !arguments.output.ends_with(".htm")) {
    throw UsageError(
        fmt::format("--output: expected a name that ends in .html, found '{}'", arguments.output));
  }
  const Plan plan = chosen_plan(known, arguments);
  const reports::Script script{
      size_of(plan), steps_of(plan), to_json(plan),
      fmt::format("{} replay {} --trace", arguments.program, run_arguments(plan, arguments)),
      chances_in(plan, arguments)};
  const Result<TimedResult> result =
      record_isolated(plan, worker_options(arguments), [&](const reports::Recording& recording) {
        return reports::write_file(arguments.output, reports::page(recording, script));
      });
  if (!result) throw std::runtime_error(result.error().message);
  const std::optional<Failure>& failure = result->result.failure;
  fmt::print("wrote {}; the run {}\n", arguments.output,
             failure ? "failed (" + failure->check + ")" : "passed");
  return kSuccess;
}

}  // namespace weir::sim::cli
