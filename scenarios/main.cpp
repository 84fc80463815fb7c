#include "scenarios/scenarios.h"
#include "weir/simulation.h"

int main(int argc, char** argv) { return weir::sim::main(argc, argv, weir::scenarios::all()); }
