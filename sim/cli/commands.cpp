#include "sim/cli/commands.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>

#include "sim/plan/duration.h"
#include "sim/plan/plan_file.h"
#include "sim/run/run.h"
#include "sim/sweep/reduce.h"
#include "sim/sweep/sweep.h"

namespace weir::sim::cli {
namespace {

using namespace std::chrono_literals;
using RealClock = std::chrono::steady_clock;

constexpr std::uint64_t kMaxJobs = 1024;
constexpr std::size_t kFailuresInFull = 5;

Duration span(std::string_view flag, const std::string& text) {
  const Result<Duration> value = parse_duration(text);
  if (!value) throw UsageError(fmt::format("{}: {}", flag, value.error().message));
  if (*value < 1ms)
    throw UsageError(fmt::format("{}: expected at least 1ms, found '{}'", flag, text));
  return *value;
}

const Scenario& checked(const Scenario& scenario) {
  if (const Result<void> valid = validate(scenario); !valid) {
    throw std::runtime_error(valid.error().message);
  }
  return scenario;
}

const Scenario& find(const std::vector<Scenario>& known, const std::string& name) {
  std::vector<std::string> names;
  for (const Scenario& scenario : known) {
    if (scenario.name == name) return checked(scenario);
    names.push_back(scenario.name);
  }
  throw UsageError(
      fmt::format("there is no scenario '{}'; the scenarios are {}", name, fmt::join(names, ", ")));
}

SweepOptions sweep_options(const std::vector<Scenario>& known, const Arguments& arguments) {
  SweepOptions options{.workers = worker_options(arguments)};
  for (const std::string& name : arguments.scenarios) {
    if (std::ranges::count(options.scenarios, name, &Scenario::name) == 0)
      options.scenarios.push_back(find(known, name));
  }
  if (options.scenarios.empty()) {
    for (const Scenario& each : known) options.scenarios.push_back(checked(each));
  }
  if (options.scenarios.empty()) throw UsageError("this program has no scenario");
  options.workers.workers =
      arguments.jobs.empty() ? usable_cores()
                             : static_cast<unsigned>(number("--jobs", arguments.jobs, 1, kMaxJobs));
  if (!arguments.time_limit.empty()) {
    options.time_limit = span("--for", arguments.time_limit);
    options.last_seed = UINT64_MAX;
  }
  const std::string_view seeds = arguments.seeds;
  if (const std::size_t dots = seeds.find(".."); dots != std::string_view::npos) {
    options.first_seed = number("--seeds A..B", seeds.substr(0, dots));
    options.last_seed = number("--seeds A..B", seeds.substr(dots + 2), options.first_seed);
  } else if (!seeds.empty()) {
    options.last_seed = number("--seeds", seeds, 1);
  }
  if (const std::string_view shard = arguments.shard; !shard.empty()) {
    const std::size_t slash = shard.find('/');
    if (slash == std::string_view::npos)
      throw UsageError(fmt::format("--shard: expected I/N, such as 1/4, found '{}'", shard));
    options.shards = number("--shard I/N", shard.substr(slash + 1), 1, UINT32_MAX);
    options.shard = number("--shard I/N", shard.substr(0, slash), 1, options.shards);
  }
  return options;
}

void save(const Plan& plan, const std::string& path) {
  if (const Result<void> saved = save_plan(plan, path); !saved)
    throw std::runtime_error(saved.error().message);
}

/// One line on a terminal, rewritten in place.
class Progress {
 public:
  void show(const std::string& line) {
    if (!on_terminal_ || RealClock::now() < next_) return;
    next_ = RealClock::now() + 200ms;
    fmt::print(stderr, "\r\x1b[K{}", line);
  }
  void clear() const {
    if (on_terminal_) fmt::print(stderr, "\r\x1b[K");
  }

 private:
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  RealClock::time_point next_;
};

int report(const Summary& summary, const Arguments& arguments) {
  if (arguments.json) {
    fmt::print("{}", summary.json());
  } else {
    std::size_t shown = 0;
    for (const FailedRun& run : summary.failures()) {
      if (++shown <= kFailuresInFull) {
        fmt::print("{}\n", describe(run, arguments.program));
      } else {
        fmt::print("FAILED {} ({}) {}\n", run.arguments, run.failure.check, run.failure.message);
      }
    }
    fmt::print("{}", summary.text());
  }
  return summary.failed() == 0 ? kSuccess : kFailure;
}

}  // namespace

std::uint64_t number(std::string_view flag, std::string_view text, std::uint64_t lowest,
                     std::uint64_t highest) {
  std::uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value);
  if (parsed.ec != std::errc() || parsed.ptr != end || value < lowest || value > highest) {
    const std::string limit = highest == UINT64_MAX ? "up" : fmt::format("to {}", highest);
    throw UsageError(fmt::format("{}: expected a whole number from {} {}, found '{}'", flag, lowest,
                                 limit, text));
  }
  return value;
}

WorkerOptions worker_options(const Arguments& arguments) {
  return {.watchdog =
              std::chrono::ceil<std::chrono::milliseconds>(span("--watchdog", arguments.watchdog))};
}

Plan chosen_plan(const std::vector<Scenario>& known, const Arguments& arguments) {
  if (!arguments.plan.empty()) {
    Result<Plan> plan = load_plan(arguments.plan);
    if (!plan) throw UsageError(plan.error().message);
    plan = with_deployment(*std::move(plan), known);
    if (!plan) throw UsageError(arguments.plan + ": " + plan.error().message);
    return *std::move(plan);
  }
  if (arguments.scenario.empty() || arguments.seed.empty()) {
    throw UsageError("name the run with SCENARIO --seed N, or with --plan FILE");
  }
  const Scenario& scenario = find(known, arguments.scenario);
  return generate(scenario, number("--seed", arguments.seed));
}

int list(const std::vector<Scenario>& known, const Arguments& arguments) {
  if (arguments.json) {
    fmt::print("{}", to_json(known));
    return kSuccess;
  }
  for (const Scenario& scenario : known) fmt::print("{:<14} {}\n", scenario.name, scenario.summary);
  return kSuccess;
}

int run_seeds(const std::vector<Scenario>& known, const Arguments& arguments) {
  Progress progress;
  const Summary summary = sweep(sweep_options(known, arguments), [&](const Summary& so_far) {
    progress.show(fmt::format("{} runs, {} failed", so_far.runs(), so_far.failed()));
  });
  progress.clear();
  const int status = report(summary, arguments);
  if (!arguments.require_coverage || summary.uncovered().empty()) return status;
  std::fflush(stdout);
  fmt::print(stderr, "{}: these stayed at zero: {}\n", arguments.program,
             fmt::join(summary.uncovered(), ", "));
  return kFailure;
}

int replay(const std::vector<Scenario>& known, const Arguments& arguments) {
  const WorkerOptions options = worker_options(arguments);
  const Plan plan = chosen_plan(known, arguments);
  if (!arguments.output.empty()) save(plan, arguments.output);
  Printer printer;
  if (arguments.trace) {
    // Flushed line by line, so that the last lines before an abort are not lost.
    printer = [stream = arguments.json ? stderr : stdout](const std::string& line) {
      std::fputs((line + "\n").c_str(), stream);
      std::fflush(stream);
    };
  }
  const auto work = [&] {
    RunResult result = run(plan, printer);
    if (plan.deploys() && !arguments.in_process) confirm_determinism(plan, result);
    return result;
  };
  const RealClock::time_point began = RealClock::now();
  const TimedResult result = arguments.in_process ? timed(work) : run_isolated(options, work);
  Summary summary;
  const std::string name = arguments.plan.empty()
                               ? fmt::format("{} --seed {}", plan.scenario, plan.seed)
                               : "--plan " + arguments.plan;
  summary.add(plan.scenario, plan.seed, name, result);
  summary.wall_time = std::chrono::duration_cast<Duration>(RealClock::now() - began);
  summary.trace_hash = result.result.trace_hash;
  return report(summary, arguments);
}

int shrink_run(const std::vector<Scenario>& known, const Arguments& arguments) {
  const WorkerOptions options = worker_options(arguments);
  const Duration limit = arguments.time_limit.empty() ? 5min : span("--for", arguments.time_limit);
  const Plan original = chosen_plan(known, arguments);
  const std::optional<Failure> failure =
      run_isolated(options, [&] { return run(original); }).result.failure;
  if (!failure) throw std::runtime_error("the run passes, so there is nothing to shrink");

  // Saved at every step, so that an interrupted search leaves its best plan behind.
  save(original, arguments.output);
  Progress progress;
  const Reduction smallest =
      reduce({original, *failure}, options, limit, [&](const Reduction& better) {
        save(better.plan, arguments.output);
        progress.show(fmt::format("{} tries: {}", better.tries, size_of(better.plan)));
      });
  progress.clear();
  fmt::print("{}\n", describe({original.scenario, original.seed, smallest.failure,
                               "--plan " + arguments.output},
                              arguments.program));
  fmt::print("from  {}\nto    {}\nin {} tries{}; saved as {}\n", size_of(original),
             size_of(smallest.plan), smallest.tries,
             smallest.out_of_time ? ", when the time ran out" : "", arguments.output);
  return kSuccess;
}

}  // namespace weir::sim::cli
