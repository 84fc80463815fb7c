#include "scenarios/scenarios.h"
#include "sim/sweep/workers.h"
#include "tools/weir-sim/allocation.h"
#include "weir/simulation.h"

int main(int argc, char** argv) {
#ifdef WEIR_OWN_ALLOCATOR
  weir::sim::before_run = weir::sim::clear_shelves;
#endif
  return weir::sim::main(argc, argv, weir::scenarios::all());
}
