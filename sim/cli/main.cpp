#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <filesystem>

#include "sim/cli/commands.h"
#include "weir/simulation.h"

namespace weir::sim {
namespace {

constexpr const char* kExitStatus =
    "\nExit status: 0 success, 1 a run or the command failed, 2 wrong usage.";

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& purpose,
                      const std::string& examples) {
  return *app.add_subcommand(name, purpose)->footer("Examples:\n" + examples + kExitStatus);
}

CLI::Option* add_text(CLI::App& command, const std::string& flag, const std::string& kind,
                      std::string& value, const std::string& help) {
  const auto not_empty = [](const std::string& text) -> std::string {
    return text.empty() ? "the value is empty" : "";
  };
  return command.add_option(flag, value, help)->type_name(kind)->check(not_empty);
}

void add_watchdog(CLI::App& command, cli::Arguments& arguments) {
  add_text(command, "--watchdog", "DURATION", arguments.watchdog,
           "Processor time after which a run counts as an endless loop (60s)");
}

void add_summary_flags(CLI::App& command, cli::Arguments& arguments) {
  command.add_flag("--verbose", arguments.verbose, "Count each fault, check, probe and mark");
  command.add_flag("--json", arguments.json, "Print the summary as one JSON object");
}

void add_run_choice(CLI::App& command, cli::Arguments& arguments) {
  CLI::Option* scenario = add_text(command, "scenario", "NAME", arguments.scenario, "The scenario");
  CLI::Option* seed = add_text(command, "--seed", "N", arguments.seed, "Its seed");
  add_text(command, "--plan", "FILE", arguments.plan, "A saved plan, in place of both")
      ->excludes(scenario)
      ->excludes(seed);
  add_watchdog(command, arguments);
}

CLI::App& add_run(CLI::App& app, cli::Arguments& arguments) {
  CLI::App& run = add_command(app, "run", "Run many seeds and check each",
                              "  weir-sim run\n"
                              "  weir-sim run handoff --seeds 5000 --jobs 8\n"
                              "  weir-sim run --seeds 1000..1999 --shard 2/4 --json\n"
                              "  weir-sim run --search --for 10m -o found\n"
                              "  weir-sim run --for 10m --require-coverage --junit sweep.xml\n");
  run.add_option("scenario", arguments.scenarios, "The scenarios (all but the slow ones)")
      ->type_name("NAME");
  add_text(run, "--seeds", "N|A..B", arguments.seeds,
           "Seeds 1 to N, or A to B, of each scenario (100)");
  add_text(run, "--for", "DURATION", arguments.time_limit,
           "Take new seeds for this long, such as 10m");
  add_text(run, "-j,--jobs", "N", arguments.jobs, "Worker processes (one for each core)");
  add_text(run, "--shard", "I/N", arguments.shard, "Take every Nth seed, beginning with the Ith");
  add_watchdog(run, arguments);
  run.add_flag("--require-coverage", arguments.require_coverage,
               "Fail if a fault, check or probe is met in fewer than 1 run of 2,000");
  run.add_flag("--fail-fast", arguments.fail_fast, "Begin no more seeds once one has failed");
  CLI::Option* search =
      run.add_flag("--search", arguments.search, "Branch the runs that reach rare situations");
  add_text(run, "-o,--output", "DIRECTORY", arguments.output,
           "Where a search saves the plans that fail (.)")
      ->needs(search);
  add_text(run, "--junit", "FILE", arguments.junit, "Write the results as JUnit XML");
  add_summary_flags(run, arguments);
  return run;
}

CLI::App& add_replay(CLI::App& app, cli::Arguments& arguments) {
  CLI::App& replay = add_command(app, "replay", "Run one seed or plan again",
                                 "  weir-sim replay handoff --seed 7 --trace\n"
                                 "  weir-sim replay handoff --seed 7 --save-plan plan.json\n"
                                 "  weir-sim replay handoff --seed 7 --node 2 --from 1.5 --to 2\n"
                                 "  weir-sim replay handoff --seed 7 --partition orders/0\n"
                                 "  weir-sim replay --plan plan.json --break-at 1234\n");
  add_run_choice(replay, arguments);
  add_text(replay, "--save-plan", "FILE", arguments.output, "Write the plan as JSON");
  replay.add_flag("--trace", arguments.trace, "Print every event (to standard error with --json)");
  replay.add_option("--node", arguments.nodes, "Trace only this host, such as 2, c1 or kv-0")
      ->type_name("HOST")
      ->allow_extra_args(false)
      ->delimiter(',');
  CLI::Option* partition = add_text(replay, "--partition", "NAME", arguments.partition,
                                    "Trace only this one: [NAMESPACE/]NAME/INDEX, or catalog");
  add_text(replay, "--from", "TIME", arguments.from, "Trace from this time, such as 1.5 or 300ms");
  add_text(replay, "--to", "TIME", arguments.to, "Trace up to this time");
  add_text(replay, "--break-at", "EVENT", arguments.break_at,
           "Stop in a debugger before this event, the number in a trace's first column")
      ->excludes(partition);
  replay
      .add_flag("--in-process", arguments.in_process, "Do not fork, for a debugger or a profiler")
      ->excludes(partition);
  add_summary_flags(replay, arguments);
  return replay;
}

CLI::App& add_shrink(CLI::App& app, cli::Arguments& arguments) {
  CLI::App& shrink =
      add_command(app, "shrink", "Cut a failing run to a small plan that fails the same check",
                  "  weir-sim shrink handoff --seed 7 -o small.json\n");
  add_run_choice(shrink, arguments);
  add_text(shrink, "-o,--output", "FILE", arguments.output, "Where to write the plan")->required();
  add_text(shrink, "--for", "DURATION", arguments.time_limit,
           "Stop searching after this long (50s)");
  return shrink;
}

CLI::App& add_diagram(CLI::App& app, cli::Arguments& arguments) {
  CLI::App& diagram =
      add_command(app, "diagram", "Draw what a run, or a real application, did",
                  "  weir-sim diagram tracking --seed 7 --kind flow -o flow.svg\n"
                  "  weir-sim diagram --plan small.json --kind sequence -o why.png\n"
                  "  weir-sim diagram --trace-file shop.trace --kind flow -o flow.dot\n");
  add_run_choice(diagram, arguments);
  diagram
      .add_option("--trace-file", arguments.trace_files,
                  "In place of a run: what WEIR_TRACE has recorded. It may be repeated")
      ->type_name("FILE")
      ->allow_extra_args(false)
      ->excludes("scenario")
      ->excludes("--seed")
      ->excludes("--plan");
  add_text(diagram, "--kind", "KIND", arguments.kind, "flow, sequence, handoff or topology")
      ->required();
  add_text(
      diagram, "--subject", "NAME", arguments.subject,
      "By kind: a consumer; a key, a request's id or STREAM:INDEX; NAME/PARTITION; a namespace");
  add_text(diagram, "-o,--output", "FILE", arguments.output, "Ends in .dot, .svg or .png")
      ->required();
  return diagram;
}

CLI::App& add_report(CLI::App& app, cli::Arguments& arguments) {
  CLI::App& report = add_command(app, "report", "Write one HTML page that explains a run",
                                 "  weir-sim report handoff --seed 7 -o run.html\n"
                                 "  weir-sim report --plan small.json -o why.html\n");
  add_run_choice(report, arguments);
  add_text(report, "-o,--output", "FILE", arguments.output, "Ends in .html")->required();
  add_text(report, "--forks", "N", arguments.forks,
           "Forks of a failing run at each time, for the plot of its chance (8); 0 leaves it out");
  return report;
}

}  // namespace

int main(int argc, const char* const* argv, const std::vector<Scenario>& scenarios) {
  cli::Arguments arguments{.program = argc > 0 ? argv[0] : "weir-sim"};
  if (argc > 0) arguments.words.assign(argv + 1, argv + argc);
  CLI::App app(
      "Runs Weir's nodes and clients in virtual time under seeded faults, and checks its promises.",
      std::filesystem::path(arguments.program).filename());
  app.set_version_flag("--version", "weir-sim " WEIR_VERSION);
  app.require_subcommand(0, 1);
  app.footer(std::string("Examples:\n"
                         "  weir-sim run --seeds 1000\n"
                         "  weir-sim replay handoff --seed 7 --trace\n"
                         "  weir-sim shrink handoff --seed 7 -o small.json\n") +
             kExitStatus);
  CLI::App& list = add_command(app, "list", "List the scenarios", "  weir-sim list\n");
  list.add_flag("--json", arguments.json, "Print them as one JSON object");
  const CLI::App& run = add_run(app, arguments);
  const CLI::App& replay = add_replay(app, arguments);
  const CLI::App& shrink = add_shrink(app, arguments);
  const CLI::App& diagram = add_diagram(app, arguments);
  const CLI::App& report = add_report(app, arguments);

  const auto complain = [&](const std::exception& error, int status) {
    fmt::print(stderr, "{}: {}\n", app.get_name(), error.what());
    if (status == cli::kWrongUsage) fmt::print(stderr, "Run with --help for more information.\n");
    return status;
  };
  try {
    app.parse(argc, argv);
    if (list.parsed()) return cli::list(scenarios, arguments);
    if (run.parsed()) return cli::run_seeds(scenarios, arguments);
    if (replay.parsed()) return cli::replay(scenarios, arguments);
    if (shrink.parsed()) return cli::shrink_run(scenarios, arguments);
    if (diagram.parsed()) return cli::diagram(scenarios, arguments);
    if (report.parsed()) return cli::report(scenarios, arguments);
    throw cli::UsageError("name a command: list, run, replay, shrink, diagram or report");
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return complain(error, cli::kWrongUsage);
  } catch (const cli::UsageError& error) {
    return complain(error, cli::kWrongUsage);
  } catch (const std::exception& error) {
    return complain(error, cli::kFailure);
  }
}

}  // namespace weir::sim
