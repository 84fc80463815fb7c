#include "sim/cli/commands.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "reports/render.h"
#include "sim/cli/progress.h"
#include "sim/plan/duration.h"
#include "sim/plan/plan_file.h"
#include "sim/sweep/findings.h"
#include "sim/sweep/reduce.h"
#include "sim/sweep/sweep.h"

namespace weir::sim::cli {
namespace {

using namespace std::chrono_literals;
using RealClock = std::chrono::steady_clock;

constexpr std::uint64_t kMaxJobs = 1024;
constexpr std::size_t kFailuresInFull = 5;
constexpr Duration kShrinkTime = 50s;

Duration span(std::string_view flag, const std::string& text) {
  const Result<Duration> value = parse_duration(text);
  if (!value) throw UsageError(fmt::format("{}: {}", flag, value.error().message));
  if (*value < 1ms)
    throw UsageError(fmt::format("{}: expected at least 1ms, found '{}'", flag, text));
  return *value;
}

void require_valid(const Scenario& scenario) {
  if (const Result<void> valid = validate(scenario); !valid) {
    throw std::runtime_error(valid.error().message);
  }
}

const Scenario& find(const std::vector<Scenario>& known, const std::string& name) {
  std::vector<std::string> names;
  for (const Scenario& scenario : known) {
    if (scenario.name == name) {
      require_valid(scenario);
      return scenario;
    }
    names.push_back(scenario.name);
  }
  throw UsageError(
      fmt::format("there is no scenario '{}'; the scenarios are {}", name, fmt::join(names, ", ")));
}

SweepOptions sweep_options(const std::vector<Scenario>& known, const Arguments& arguments) {
  SweepOptions options{.stop_at_failure = arguments.fail_fast,
                       .workers = worker_options(arguments)};
  for (const std::string& name : arguments.scenarios) {
    if (std::ranges::count(options.scenarios, name, &Scenario::name) == 0)
      options.scenarios.push_back(find(known, name));
  }
  if (options.scenarios.empty()) {
    for (const Scenario& each : known) {
      require_valid(each);
      if (!each.recipe || !each.recipe->only_by_name()) options.scenarios.push_back(each);
    }
  }
  if (options.scenarios.empty()) throw UsageError("this program has no scenario");
  options.workers.workers =
      arguments.jobs.empty() ? usable_cores()
                             : static_cast<unsigned>(number("--jobs", arguments.jobs, 1, kMaxJobs));
  if (arguments.search) options.search = arguments.output;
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

/// Before the work, so that a wrong path does not cost its result.
void check_writable(std::string_view flag, const std::string& path) {
  if (std::ofstream(path, std::ios::app)) return;
  throw UsageError(fmt::format("{}: cannot write {}: {}", flag, path, std::strerror(errno)));
}

void make_directory(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error && access(path.c_str(), W_OK | X_OK) != 0)
    error.assign(errno, std::generic_category());
  if (error)
    throw UsageError(fmt::format("-o: cannot save plans in {}: {}", path, error.message()));
}

std::string progress_line(const Summary& so_far, const SweepOptions& options) {
  const std::optional<std::uint64_t> all = options.runs();
  const double done = static_cast<double>(so_far.runs());
  const double spent = std::chrono::duration<double>(so_far.wall_time).count();
  double left = all ? spent * (static_cast<double>(*all) - done) / done : INFINITY;
  if (options.time_limit) {
    left = std::min(left, std::chrono::duration<double>(*options.time_limit).count() - spent);
  }
  std::string line =
      fmt::format("{}{} runs, {} failed, {:.0f} a second", so_far.runs(),
                  all ? fmt::format(" of {}", *all) : "", so_far.failed(), done / spent);
  if (!std::isfinite(left)) return line;
  const auto seconds = std::llround(std::max(left, 0.0));
  return line + fmt::format(", {}m{:02}s left", seconds / 60, seconds % 60);
}

void write_junit(const Summary& summary, const Arguments& arguments, const std::string& gaps) {
  std::vector<reports::TestSuite> suites = summary.suites(arguments.program);
  if (arguments.require_coverage || !gaps.empty()) {
    suites.push_back({"coverage", {{"every fault, check, probe and mark"}}});
    if (!gaps.empty()) suites.back().cases.front().failure = {"coverage", gaps, gaps};
  }
  or_fail(reports::write_file(arguments.junit, reports::junit_xml(suites)));
}

}  // namespace

void or_fail(const Result<void>& result) {
  if (!result) throw std::runtime_error(result.error().message);
}

std::string run_arguments(const Plan& plan, const Arguments& arguments) {
  return arguments.plan.empty() ? fmt::format("{} --seed {}", plan.scenario, plan.seed)
                                : plan_arguments(arguments.plan);
}

int print_summary(const Summary& summary, const Arguments& arguments) {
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
    fmt::print("{}", summary.text(arguments.verbose));
  }
  return summary.failed() == 0 ? kSuccess : kFailure;
}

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
  const SweepOptions options = sweep_options(known, arguments);
  if (!arguments.junit.empty()) check_writable("--junit", arguments.junit);
  if (options.search) make_directory(options.search->empty() ? "." : *options.search);
  Progress progress;
  const Summary summary = sweep(options, [&](const Summary& so_far) {
    if (const std::optional<FailedRun>& run = so_far.just_failed) {
      progress.announce(fmt::format("FAILED {} ({})", run->arguments, run->failure.check));
    }
    if (progress.due()) progress.show(progress_line(so_far, options));
  });
  progress.clear();
  const int status = print_summary(summary, arguments);
  std::fflush(stdout);
  std::string gaps;
  const bool tests_broker = std::ranges::any_of(
      options.scenarios, [](const Scenario& each) { return each.recipe != nullptr; });
  const std::vector<std::string> uncovered =
      tests_broker ? summary.uncovered() : summary.rare_marks();
  if (arguments.require_coverage && !uncovered.empty()) {
    const std::uint64_t least = summary.least_runs();
    gaps = fmt::format(
        "these {}: {}",
        least == 1 ? "stayed at zero" : fmt::format("were met in fewer than {} runs", least),
        fmt::join(uncovered, ", "));
  }
  // A sweep that has failed may have been cut short.
  if (status == kSuccess && !summary.unreached().empty())
    gaps += (gaps.empty() ? "" : "; ") + describe_unreached(summary.unreached());
  if (!gaps.empty()) fmt::print(stderr, "{}: {}\n", arguments.program, gaps);
  if (!arguments.junit.empty()) write_junit(summary, arguments, gaps);
  return gaps.empty() ? status : kFailure;
}

int shrink_run(const std::vector<Scenario>& known, const Arguments& arguments) {
  const WorkerOptions options = worker_options(arguments);
  const Duration limit =
      arguments.time_limit.empty() ? kShrinkTime : span("--for", arguments.time_limit);
  const Plan original = chosen_plan(known, arguments);
  const RealClock::time_point began = RealClock::now();
  const std::optional<Failure> failure = replay_isolated(original, options).result.failure;
  if (!failure) throw std::runtime_error("the run passes, so there is nothing to shrink");
  if (failure->check == "determinism") {
    throw std::runtime_error(
        "the run goes differently each time, so it cannot be shrunk; `replay` shows where");
  }

  // Saved at every step, so that an interrupted search leaves its best plan behind.
  or_fail(save_plan(original, arguments.output));
  Progress progress;
  const Reduction smallest =
      reduce({original, *failure}, options, limit, [&](const Reduction& better) {
        or_fail(save_plan(better.plan, arguments.output));
        if (!progress.due()) return;
        progress.show(fmt::format("{} tries: {}", better.tries, size_of(better.plan)));
      });
  progress.clear();
  fmt::print("{}\n", describe({original.scenario, original.seed, smallest.failure,
                               plan_arguments(arguments.output)},
                              arguments.program));
  fmt::print("from  {}\nto    {}\n", size_of(original), size_of(smallest.plan));
  for (const std::string& step : steps_of(smallest.plan)) fmt::print("        {}\n", step);
  fmt::print("in {} tries and {:.1f} s{}; saved as {}\n", smallest.tries,
             std::chrono::duration<double>(RealClock::now() - began).count(),
             smallest.out_of_time ? ", when the time ran out" : "", arguments.output);
  return kSuccess;
}

}  // namespace weir::sim::cli
