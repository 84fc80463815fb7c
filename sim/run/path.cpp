#include "sim/run/path.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

namespace weir::sim {
namespace {

bool has_reached(const RunResult& result, const std::string& name) {
  if (const auto mark = result.marks.find(name); mark != result.marks.end())
    return mark->second > 0;
  const auto probe = std::ranges::find(kProbeNames, name);
  return probe != kProbeNames.end() && result.counts.probes.at(probe - kProbeNames.begin()) > 0;
}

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

}  // namespace weir::sim
