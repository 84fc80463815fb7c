// Every command of weir-sim, for the shop.

#include "simulation.h"

int main(int argc, char** argv) {
  return weir::sim::main(argc, argv, {shop::scenario(), shop::tutorial()});
}
