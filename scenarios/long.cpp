#include <chrono>
#include <utility>

#include "scenarios/scenarios.h"

namespace weir::scenarios {

sim::Scenario long_lived() {
  sim::Scenario scenario = everything();
  scenario.name = "long";
  scenario.summary = "A week or more of everything, with the production defaults";
  sim::Recipe recipe = *scenario.recipe;
  recipe.lasts = std::chrono::days(7);
  scenario.recipe = sim::recipe(std::move(recipe));
  return scenario;
}

}  // namespace weir::scenarios
