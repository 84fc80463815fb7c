#include "sim/run/explain.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <ranges>
#include <set>

#include "reports/recording.h"

namespace weir::sim {
namespace {

bool has_reached(const RunResult& result, const std::string& name) {
  if (const auto mark = result.marks.find(name); mark != result.marks.end())
    return mark->second > 0;
  const auto probe = std::ranges::find(kProbeNames, name);
  return probe != kProbeNames.end() && result.counts.probes.at(probe - kProbeNames.begin()) > 0;
}

void put_names(const Stage& stage, std::string& text) {
  constexpr std::string_view kKey = "partition=";
  for (std::size_t at = text.find(kKey); at != std::string::npos; at = text.find(kKey, at + 1)) {
    PartitionId partition;
    const char* end =
        std::from_chars(text.data() + at + kKey.size(), text.data() + text.size(), partition.value)
            .ptr;
    const auto found = stage.partition_names.find(partition);
    if (found == stage.partition_names.end() && partition != kCatalogPartition) continue;
    text.replace(at, static_cast<std::size_t>(end - text.data()) - at,
                 partition == kCatalogPartition ? "the catalog" : found->second);
  }
}

/// In a client's call, which has a number, `partition=` is an index within its stream.
bool is_call(const std::string& line) { return line.find(" #") != std::string::npos; }

}  // namespace

std::optional<Failure> check_path(const Plan& plan, const Injector& injector,
                                  const RunResult& result) {
  for (const std::uint32_t number : result.faults_without_effect) {
    const FaultPlan& fault = plan.faults[number];
    if (fault.optional) continue;
    return Failure{
        "no-effect",
        fmt::format("The fault '{}' never took effect: {}.", describe(fault),
                    injector.excuse_of(fault)),
        {plan.directed
             ? "Each fault of a script must take effect in every run."
             : fmt::format(R"(If that may be so, give faults[{}] the key "optional": true.)",
                           number)}};
  }
  for (const std::string& name : plan.reaches) {
    if (has_reached(result, name)) continue;
    return Failure{"no-effect",
                   fmt::format("The run never reached '{}', as its plan says that it must.", name)};
  }
  return std::nullopt;
}

void explain(const Stage& stage, Failure& failure) {
  constexpr std::size_t kShown = 5;
  put_names(stage, failure.message);
  std::optional<Duration> last;
  for (std::string& line : failure.proof) {
    if (!is_call(line)) put_names(stage, line);
    last = std::max(last, reports::time_of_proof(line));
  }
  std::set<std::string_view> seen;
  for (const LogLine& line : stage.journal.complaints() | std::views::reverse) {
    if (line.time > last.value_or(Duration::max()) || !seen.insert(line.text).second) continue;
    failure.logged.insert(failure.logged.begin(), describe(line));
    if (failure.logged.size() == kShown) break;
  }
}

}  // namespace weir::sim
