#include "sim/sweep/summary.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <numeric>
#include <tuple>

namespace weir::sim {
namespace {

using Json = nlohmann::ordered_json;

template <std::size_t kSize>
void accumulate(std::array<std::uint64_t, kSize>& total,
                const std::array<std::uint64_t, kSize>& part) {
  for (std::size_t index = 0; index < kSize; ++index) total[index] += part[index];
}

template <std::size_t kSize>
void count_run(std::array<std::uint64_t, kSize>& runs,
               const std::array<std::uint64_t, kSize>& one) {
  for (std::size_t index = 0; index < kSize; ++index) runs[index] += one[index] > 0 ? 1 : 0;
}

std::string table_of(std::string_view heading, const auto& rows) {
  constexpr std::size_t kWidth = 100;
  std::string text;
  std::string line = fmt::format("{:<10}", heading);
  for (const auto& [name, count] : rows) {
    const std::string cell = fmt::format("  {}={}", name, count);
    if (line.size() + cell.size() > kWidth)
      text += std::exchange(line, std::string(10, ' ')) + "\n";
    line += cell;
  }
  return text + line + "\n";
}

/// Calls `visit(heading, rows)` for the faults, the checks and the probes.
void each_table(const Counts& counts, auto&& visit) {
  const auto rows = [](const auto& names, const auto& numbers) {
    std::vector<std::pair<std::string, std::uint64_t>> table;
    for (std::size_t index = 0; index < names.size(); ++index)
      table.emplace_back(names[index], numbers[index]);
    return table;
  };
  visit("faults", rows(names_of(FaultKind{}), counts.faults));
  visit("checks", rows(names_of(Check{}), counts.checks));
  visit("probes", rows(kProbeNames, counts.probes));
}

std::string title_of(const FailedRun& run) {
  return fmt::format("seed {}{}", run.seed, run.branched ? ", branched" : "");
}

double seconds(Duration span) { return std::chrono::duration<double>(span).count(); }

}  // namespace

std::string describe_failure(const FailedRun& run) {
  std::string text = fmt::format("FAILED {} {} ({})\n  {}\n", run.scenario, title_of(run),
                                 run.failure.check, run.failure.message);
  if (!run.failure.site.empty()) text += fmt::format("    expected in {}\n", run.failure.site);
  for (const std::string& line : run.failure.proof) text += fmt::format("    {}\n", line);
  if (!run.failure.logged.empty()) text += "  logged before it:\n";
  for (const std::string& line : run.failure.logged) text += fmt::format("    {}\n", line);
  return text;
}

std::string describe(const FailedRun& run, const std::string& program) {
  std::string text = describe_failure(run);
  text += fmt::format("  replay: {} replay {} --trace\n", program, run.arguments);
  if (run.failure.event != 0) {
    text += fmt::format("  debug:  {} replay {} --break-at {}\n", program, run.arguments,
                        run.failure.event);
  }
  return text + fmt::format(
                    "  shrink: {0} shrink {1} -o shrunk.json\n"
                    "  report: {0} report {1} -o report.html\n",
                    program, run.arguments);
}

std::string describe_unreached(const std::vector<std::string>& marks) {
  return fmt::format("no run reached the mark{} '{}'", marks.size() == 1 ? "" : "s",
                     fmt::join(marks, "', '"));
}

void Summary::add(const std::string& scenario, std::uint64_t seed, const std::string& arguments,
                  const TimedResult& run, bool branched) {
  const Counts& counts = run.result.counts;
  ++runs_;
  processor_time_ += run.processor_time;
  total_.events += counts.events;
  total_.simulated += counts.simulated;
  total_.skipped += counts.skipped;
  total_.longest_failover_percent =
      std::max(total_.longest_failover_percent, counts.longest_failover_percent);
  total_.longest_turn = std::max(total_.longest_turn, counts.longest_turn);
  total_.largest_turn_bytes = std::max(total_.largest_turn_bytes, counts.largest_turn_bytes);
  total_.live_publishes.add(counts.live_publishes);
  accumulate(total_.operations, counts.operations);
  accumulate(total_.faults, counts.faults);
  accumulate(total_.checks, counts.checks);
  accumulate(total_.probes, counts.probes);
  count_run(runs_with_.faults, counts.faults);
  count_run(runs_with_.checks, counts.checks);
  count_run(runs_with_.probes, counts.probes);
  for (const auto& [mark, held] : run.result.marks) marks_[mark] += held > 0 ? 1 : 0;
  for (const std::string& warning : run.result.warnings) warnings_.try_emplace(warning, arguments);
  ++acknowledged_[counts.with_status(Status::ok)];
  ++effective_faults_[counts.effective_faults];
  Tally& tally = by_scenario_[scenario];
  tally.processor_time += run.processor_time;
  ++(run.result.failure ? tally.failed : tally.passed);
  just_failed.reset();
  if (!run.result.failure) return;
  ++failed_;
  if (arguments.empty()) return;
  just_failed = {scenario, seed, *run.result.failure, arguments, branched};
  const auto key = [](const FailedRun& failed) { return std::tie(failed.scenario, failed.seed); };
  const auto place =
      std::ranges::upper_bound(failures_, std::tuple(scenario, seed), std::less(), key);
  failures_.insert(place, *just_failed);
  if (failures_.size() > kMaxFailures) failures_.pop_back();
}

std::uint64_t Summary::least_runs() const { return (runs_ + kLeastRate - 1) / kLeastRate; }

std::vector<std::string> Summary::uncovered() const {
  std::vector<std::string> names;
  each_table(runs_with_, [&](std::string_view /*heading*/, const auto& rows) {
    for (const auto& [name, runs] : rows) {
      if (runs < least_runs())
        names.push_back(runs == 0 ? name : fmt::format("{} ({})", name, runs));
    }
  });
  return names;
}

std::vector<std::string> Summary::rare_marks() const {
  std::vector<std::string> names;
  for (const auto& [mark, runs] : marks_) {
    if (runs > 0 && runs < least_runs()) names.push_back(fmt::format("'{}' ({})", mark, runs));
  }
  return names;
}

std::vector<std::string> Summary::unreached() const {
  std::vector<std::string> names;
  for (const auto& [mark, runs] : marks_) {
    if (runs == 0) names.push_back(mark);
  }
  return names;
}

std::string Summary::text(bool verbose) const {
  const auto sum = [](const auto& counts) {
    return std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
  };
  const auto kinds = [](const auto& counts) {
    return counts.size() - std::ranges::count(counts, 0);
  };
  std::string text =
      fmt::format("{} run{}, {} failed: {:.1f} simulated seconds in {:.1f} s\n", runs_,
                  runs_ == 1 ? "" : "s", failed_, seconds(total_.simulated), seconds(wall_time));
  text += fmt::format("operations  {} ok, {} failed, {} unknown\n", total_.with_status(Status::ok),
                      total_.with_status(Status::failed), total_.with_status(Status::unknown));
  text += fmt::format("covered     {} faults of {} kinds, {} comparisons", sum(total_.faults),
                      kinds(total_.faults), sum(total_.checks));
  if (kinds(total_.probes) > 0)
    text += fmt::format(", {} of {} probes", kinds(total_.probes), total_.probes.size());
  if (!marks_.empty())
    text += fmt::format(", {} of {} marks", marks_.size() - unreached().size(), marks_.size());
  if (situations) text += fmt::format(", {} situations", *situations);
  text += "\n";
  for (const auto& [warning, run] : warnings_)
    text += fmt::format("warning     {} ({})\n", warning, run);
  if (verbose) {
    text +=
        fmt::format("per seed    {} acknowledged operations and {} faults (medians), {:.1f} ms\n",
                    median(acknowledged_), median(effective_faults_), milliseconds_per_run());
    text += fmt::format("per core    {:.0f} events/s, {:.0f} checked operations/s\n",
                        per_second(total_.events), per_second(operations()));
    if (const Portion& live = total_.live_publishes; live.all > 0) {
      text += fmt::format("subscribers {} of {} publishes for them were judged for loss\n",
                          live.judged, live.all);
    }
    each_table(total_, [&](std::string_view heading, const auto& rows) {
      text += table_of(heading, rows);
    });
    if (!marks_.empty()) text += table_of("marks", marks_);
  }
  if (trace_hash) text += fmt::format("trace hash  {:016x}\n", *trace_hash);
  return text;
}

std::string Summary::json() const {
  Json object;
  object["runs"] = runs_;
  object["failed"] = failed_;
  object["events"] = total_.events;
  object["simulated_seconds"] = seconds(total_.simulated);
  object["skipped_seconds"] = seconds(total_.skipped);
  object["processor_seconds"] = seconds(processor_time_);
  object["wall_seconds"] = seconds(wall_time);
  object["operations"]["ok"] = total_.with_status(Status::ok);
  object["operations"]["failed"] = total_.with_status(Status::failed);
  object["operations"]["unknown"] = total_.with_status(Status::unknown);
  object["median_acknowledged"] = median(acknowledged_);
  object["median_faults"] = median(effective_faults_);
  object["live_publishes"] = {{"judged", total_.live_publishes.judged},
                              {"all", total_.live_publishes.all}};
  object["longest_failover_percent"] = total_.longest_failover_percent;
  object["longest_turn_seconds"] = seconds(total_.longest_turn);
  object["largest_turn_bytes"] = total_.largest_turn_bytes;
  object["ms_per_seed"] = milliseconds_per_run();
  object["events_per_second"] = per_second(total_.events);
  object["operations_per_second"] = per_second(operations());
  each_table(total_, [&](const char* heading, const auto& rows) {
    for (const auto& [name, count] : rows) object[heading][name] = count;
  });
  each_table(runs_with_, [&](const char* heading, const auto& rows) {
    for (const auto& [name, runs] : rows) object["runs_with"][heading][name] = runs;
  });
  if (situations) object["situations"] = *situations;
  object["marks"] = marks_;
  object["warnings"] = warnings_;
  object["failures"] = Json::array();
  for (const FailedRun& run : failures_) {
    Json& entry = object["failures"].emplace_back();
    entry["scenario"] = run.scenario;
    entry["seed"] = run.seed;
    entry["arguments"] = run.arguments;
    entry["check"] = run.failure.check;
    entry["message"] = run.failure.message;
    entry["proof"] = run.failure.proof;
    entry["logged"] = run.failure.logged;
    if (run.failure.event != 0) entry["event"] = run.failure.event;
  }
  if (trace_hash) object["trace_hash"] = fmt::format("{:016x}", *trace_hash);
  // A failure may quote damaged bytes.
  return object.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::vector<reports::TestSuite> Summary::suites(const std::string& program) const {
  std::vector<reports::TestSuite> all;
  for (const auto& [scenario, tally] : by_scenario_) {
    std::vector<reports::TestCase>& cases = all.emplace_back(reports::TestSuite{scenario}).cases;
    for (const FailedRun& run : failures_) {
      if (run.scenario != scenario) continue;
      cases.push_back(
          {title_of(run), {}, {{run.failure.check, run.failure.message, describe(run, program)}}});
    }
    if (const std::uint64_t unlisted = tally.failed - cases.size(); unlisted > 0) {
      const std::string text = fmt::format("{} more runs failed.", unlisted);
      cases.push_back({"further seeds", {}, {{"unlisted", text, text}}});
    }
    // This case's name stays the same from one sweep to the next, so that CI can follow it.
    if (tally.passed > 0) {
      cases.push_back({"passing seeds", tally.processor_time, std::nullopt,
                       fmt::format("{} passed", tally.passed)});
    }
  }
  return all;
}

std::uint64_t Summary::median(const Histogram& histogram) const {
  std::uint64_t seen = 0;
  for (const auto& [value, count] : histogram) {
    seen += count;
    if (2 * seen >= runs_) return value;
  }
  return 0;
}

double Summary::per_second(std::uint64_t count) const {
  return processor_time_ == Duration{} ? 0 : static_cast<double>(count) / seconds(processor_time_);
}

double Summary::milliseconds_per_run() const {
  return runs_ == 0 ? 0 : 1000 * seconds(processor_time_) / static_cast<double>(runs_);
}

std::uint64_t Summary::operations() const {
  return std::accumulate(total_.operations.begin(), total_.operations.end(), std::uint64_t{0});
}

}  // namespace weir::sim
