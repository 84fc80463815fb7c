#include "scenarios/scenarios.h"

namespace weir::scenarios {

sim::Scenario safety_only() {
  using enum sim::FaultKind;
  using sim::Workload;
  sim::Scenario scenario = scenarios::membership();
  scenario.name = "safety-only";
  scenario.summary = "More damage than a cluster can survive: it may stop, but not answer wrongly";
  scenario.spares = {0, 1};
  scenario.faults = {
      {bit_rot, 8},      {misdirected_write, 6}, {wipe, 2},       {crash, 2},
      {power_cut, 2},    {partition, 2},         {torn_write, 1}, {truncated_file, 4},
      {deleted_file, 4}, {unreadable_sector, 3}};
  sim::Recipe recipe = *scenario.recipe;
  recipe.safety_only = true;
  recipe.changes = {0, 1};
  recipe.handoffs = {0, 1};
  recipe.queues = {{.name = "jobs", .bindings = {"orders/us"}, .percent = 40}};
  recipe.workloads.push_back({.workload = Workload::work, .operations = {30, 60}});
  scenario.recipe = sim::recipe(std::move(recipe));
  return scenario;
}

}  // namespace weir::scenarios
