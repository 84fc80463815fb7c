// The broker, with the shop's program compiled in. It takes the flags of `weir serve`.

#include <weir/serve.h>

#include "counters.h"

int main(int argc, char** argv) {
  return weir::serve(argc, argv, {weir::program<shop::Counters>()});
}
