#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "reports/pictures.h"
#include "reports/render.h"
#include "reports/trace_file.h"
#include "sim/cli/commands.h"
#include "sim/run/run.h"

namespace weir::sim::cli {
namespace {

/// How a worker tells of what has gone wrong after its run.
constexpr const char* kBadSubject = "diagram-subject";
constexpr const char* kNotWritten = "diagram-output";

reports::Kind kind_named(const std::string& name) {
  const auto found = std::ranges::find(reports::kKindNames, name);
  if (found != reports::kKindNames.end()) {
    return static_cast<reports::Kind>(found - reports::kKindNames.begin());
  }
  throw UsageError(fmt::format("--kind: expected one of {}, found '{}'",
                               fmt::join(reports::kKindNames, ", "), name));
}

std::optional<Failure> draw_into_file(const reports::Recording& recording, reports::Kind kind,
                                      const Arguments& arguments) {
  const Result<std::string> dot = reports::draw(recording, kind, arguments.subject);
  if (!dot) return Failure{kBadSubject, "--subject: " + dot.error().message};
  const Result<void> written = reports::render(*dot, arguments.output);
  if (!written) return Failure{kNotWritten, written.error().message};
  return std::nullopt;
}

std::optional<Failure> draw_recorded(reports::Kind kind, const Arguments& arguments) {
  if (kind != reports::Kind::flow && kind != reports::Kind::sequence) {
    throw UsageError("--trace-file: an application's trace gives the kinds flow and sequence");
  }
  const Result<reports::Recording> recording = reports::load_traces(arguments.trace_files);
  if (!recording) throw UsageError(recording.error().message);
  return draw_into_file(*recording, kind, arguments);
}

std::optional<Failure> draw_simulated(const Plan& plan, reports::Kind kind,
                                      const Arguments& arguments) {
  const auto work = [&] {
    reports::Recording recording;
    RunResult result = run(plan, nullptr, &recording);
    if (std::optional<Failure> trouble = draw_into_file(recording, kind, arguments)) {
      result.failure = std::move(trouble);
    } else if (result.failure) {
      result.failure->check = "drawn";
    }
    return result;
  };
  std::optional<Failure> failure = run_isolated(worker_options(arguments), work).result.failure;
  return failure && failure->check == "drawn" ? std::nullopt : failure;
}

}  // namespace

int diagram(const std::vector<Scenario>& known, const Arguments& arguments) {
  const reports::Kind kind = kind_named(arguments.kind);
  if (const Result<void> fit = reports::check_format(arguments.output); !fit) {
    throw UsageError("--output: " + fit.error().message);
  }
  const std::optional<Failure> failure =
      arguments.trace_files.empty() ? draw_simulated(chosen_plan(known, arguments), kind, arguments)
                                    : draw_recorded(kind, arguments);
  if (!failure) {
    fmt::print("wrote {}\n", arguments.output);
    return kSuccess;
  }
  if (failure->check == kBadSubject) throw UsageError(failure->message);
  if (failure->check == kNotWritten) throw std::runtime_error(failure->message);
  throw std::runtime_error("the run did not get far enough to be drawn. " + failure->message);
}

}  // namespace weir::sim::cli
