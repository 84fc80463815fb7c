#include "sim/cli/main.h"

#include "scenarios/scenarios.h"

int main(int argc, char** argv) { return weir::sim::main(argc, argv, weir::scenarios::all()); }
