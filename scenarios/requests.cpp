#include "scenarios/scenarios.h"

namespace weir::scenarios {

sim::Scenario requests() {
  using sim::Feed;
  using sim::StateUse;
  using sim::Workload;
  const std::vector writes{StateUse::execute, StateUse::execute_async, StateUse::execute_async};
  // The cluster and its faults are those of `tracking`.
  sim::Scenario scenario = tracking();
  scenario.name = "requests";
  scenario.summary = "Commands and queries that rival consumers answer, reject and fail";
  sim::Recipe recipe = *scenario.recipe;
  recipe.states.front().percent = 100;
  recipe.consumers = {
      {.name = "orders",
       .feed = Feed::command,
       .once_percent = 15,
       .publish_percent = 15,
       .accesses = writes},
      {.name = "rival-orders", .feed = Feed::command, .percent = 40, .accesses = writes},
      {.name = "lookups", .feed = Feed::query, .accesses = {StateUse::query}},
      {.name = "rival-lookups", .feed = Feed::query, .percent = 25, .accesses = {StateUse::query}},
  };
  recipe.workloads = {
      {.workload = Workload::track, .tasks = {2, 2}, .operations = {4, 8}},
      {.workload = Workload::request, .tasks = {2, 3}, .operations = {50, 80}},
      {.workload = Workload::oversee, .operations = {8, 16}},
  };
  scenario.recipe = sim::recipe(std::move(recipe));
  return scenario;
}

}  // namespace weir::scenarios
