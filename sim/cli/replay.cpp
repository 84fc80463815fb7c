#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "reports/pictures.h"
#include "sim/cli/commands.h"
#include "sim/cli/debugger.h"
#include "sim/plan/duration.h"
#include "sim/plan/plan_file.h"
#include "sim/run/run.h"
#include "sim/sweep/record.h"
#include "sim/sweep/reduce.h"
#include "sim/sweep/sweep.h"

namespace weir::sim::cli {
namespace {

using reports::TraceLine;

/// Faults and the acts of the run explain whatever else is shown.
bool is_context(const TraceLine& line) { return line.who == "fault" || line.who == "sim"; }

/// A trace shows seconds, so those need no unit.
Duration moment(std::string_view flag, const std::string& text, Duration otherwise) {
  if (text.empty()) return otherwise;
  const Result<Duration> time =
      parse_duration(text + "s").or_else([&](const Error&) { return parse_duration(text); });
  if (!time) throw UsageError(fmt::format("{}: {}", flag, time.error().message));
  return *time;
}

std::string host_named(const Plan& plan, const std::string& text) {
  for (const ProcessPlan& process : plan.processes) {
    for (std::uint32_t index = 0; index < process.count; ++index) {
      if (text == host_of(process.name, index)) return text;
    }
  }
  const bool client = text.starts_with('c');
  const std::string_view digits =
      std::string_view(text).substr(client || text.starts_with('n') ? 1 : 0);
  const std::uint64_t count = client ? plan.clients.size() : plan.all_nodes();
  return fmt::format("{}{}", client ? 'c' : 'n', number("--node", digits, 1, count));
}

Printer filtering_printer(const Plan& plan, const Arguments& arguments) {
  std::set<std::string, std::less<>> hosts;
  for (const std::string& text : arguments.nodes) hosts.insert(host_named(plan, text));
  const Duration from = moment("--from", arguments.from, {});
  const Duration to = moment("--to", arguments.to, Duration::max());
  if (to < from) throw UsageError("--to: it is before --from");
  return [=, stream = arguments.json ? stderr : stdout](const TraceLine& line) {
    if (line.time < from || line.time > to) return;
    if (!hosts.empty() && !is_context(line) && !hosts.contains(host_in(line.who))) return;
    // Flushed line by line, so that the last lines before an abort are not lost.
    std::fputs((describe(line) + "\n").c_str(), stream);
    std::fflush(stream);
  };
}

/// Whether a call or a result names the partition, in full or without its namespace.
bool mentions(const std::string& text, const std::string& full_name) {
  const std::string padded = " " + text + " ";
  const std::string short_name = full_name.substr(full_name.find('/') + 1);
  return padded.find(" " + full_name + " ") != std::string::npos ||
         padded.find(" " + short_name + " ") != std::string::npos;
}

/// Which operations concern a partition shows only in their results, so this needs the whole run.
Result<void> print_partition(const reports::Recording& recording, const std::string& wanted,
                             const Printer& print) {
  std::map<PartitionId, std::string> names = recording.partition_names;
  names[kCatalogPartition] = "catalog";
  std::vector<std::string> known;
  std::erase_if(names, [&](const auto& each) {
    known.push_back(each.second);
    return each.second != wanted && each.second != "default/" + wanted &&
           std::to_string(each.first.value) != wanted;
  });
  if (names.empty()) return reports::no_such_subject("partition", wanted, known);
  std::set<std::uint64_t> operations;
  for (const TraceLine& line : recording.lines) {
    if (line.operation != 0 && mentions(line.what, names.begin()->second)) {
      operations.insert(line.operation);
    }
  }
  for (const TraceLine& line : recording.lines) {
    if (is_context(line) || names.contains(line.partition) || operations.contains(line.operation)) {
      print(line);
    }
  }
  return {};
}

TimedResult replay_to_break(const Plan& plan, const Printer& printer, const Arguments& arguments) {
  const std::uint64_t event = number("--break-at", arguments.break_at, 1);
  require_debugger(arguments.words);
  bool reached = false;
  const auto stop = [&] {
    reached = true;
    fmt::print(stderr, "Event {} is next. Set breakpoints, and continue.\n", event);
    break_here();
  };
  TimedResult result = timed([&] { return run(plan, printer, nullptr, {event, stop}); });
  if (reached) return result;
  throw UsageError(
      fmt::format("--break-at: the run has only {} events", result.result.counts.events));
}

TimedResult replay_plan(const Plan& plan, const Arguments& arguments) {
  const WorkerOptions options = worker_options(arguments);
  const bool traced = arguments.trace || !arguments.nodes.empty() || !arguments.from.empty() ||
                      !arguments.to.empty() || !arguments.partition.empty();
  const Printer printer = traced ? filtering_printer(plan, arguments) : nullptr;
  if (!arguments.break_at.empty()) return replay_to_break(plan, printer, arguments);
  if (arguments.in_process) return timed([&] { return run(plan, printer); });
  if (arguments.partition.empty()) return replay_isolated(plan, options, printer);
  const Result<TimedResult> result =
      record_isolated(plan, options, [&](const reports::Recording& recording) {
        return print_partition(recording, arguments.partition, printer);
      });
  if (result) return *result;
  if (result.error().code != ErrorCode::not_found) throw std::runtime_error(result.error().message);
  throw UsageError("--partition: " + result.error().message);
}

}  // namespace

int replay(const std::vector<Scenario>& known, const Arguments& arguments) {
  const Plan plan = chosen_plan(known, arguments);
  // Also before the run, which a debugger may never finish.
  if (!arguments.output.empty()) or_fail(save_plan(plan, arguments.output));
  const auto began = std::chrono::steady_clock::now();
  const TimedResult result = replay_plan(plan, arguments);
  if (!arguments.output.empty()) or_fail(save_plan(as_it_went(plan, result), arguments.output));
  Summary summary;
  summary.add(plan.scenario, plan.seed, run_arguments(plan, arguments), result);
  summary.wall_time =
      std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - began);
  summary.trace_hash = result.result.trace_hash;
  return print_summary(summary, arguments);
}

}  // namespace weir::sim::cli
