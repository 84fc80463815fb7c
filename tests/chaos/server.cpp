// `weir serve`, with the programs whose answers the simulator's checks understand.

#include "sim/workloads/registers.h"
#include "weir/serve.h"

int main(int argc, char** argv) {
  return weir::serve(argc, argv, weir::scenarios::register_programs());
}
