#pragma once

// How scenarios and plans fit a deployment.

#include <cstdint>
#include <string>
#include <vector>

#include "sim/plan/plan.h"
#include "weir/simulation.h"

namespace weir::sim {

using detail::Deployed;

/// The name under which a deployment finds the broker's addresses.
inline constexpr std::string_view kBrokerName = "weir";

/// A part of a deployment that the plan's clients run.
struct Part {
  std::string name;
  Workload workload = Workload::instance;
  /// Nothing for those that only bring work, and that a plan may do without.
  std::optional<Range> instances{};
};
std::vector<Part> parts_of(const Deployed& deployed);

/// A log, or one of the deployment's states, streams and queues.
struct Movable {
  std::string name;
  std::uint32_t partitions = 1;
};
std::vector<Movable> movables_of(const Deployed& deployed);

/// The deployment's names and numbers, without its code.
Deployed outline(const std::function<void(Deployment&)>& fill);
/// Whether `outline` is destroying that code's fakes, which no run has used.
bool is_discarding_fakes();

Result<void> validate(const Deployed& parts);
Result<void> validate(const Scenario& scenario);
/// Each application, worker and device must have an instance, or its work would seem to be lost.
Result<void> validate(const Plan& plan, const Deployed& deployed);

/// Gives a saved plan the deployment of its scenario, if it needs one.
Result<Plan> with_deployment(Plan plan, const std::vector<Scenario>& known);

}  // namespace weir::sim
