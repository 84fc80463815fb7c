#include "scenarios/scenarios.h"
#include "weir/simulation.h"

int main(int argc, char** argv) {
  std::vector<weir::sim::Scenario> scenarios = weir::scenarios::all();
  scenarios.push_back(weir::scenarios::large());
  scenarios.push_back(weir::scenarios::long_lived());
  return weir::sim::main(argc, argv, scenarios);
}
