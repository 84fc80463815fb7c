// The broker, with `Balances` compiled in. It takes the flags of `weir serve`.

#include <weir/serve.h>

#include "balances.h"

int main(int argc, char** argv) {
  return weir::serve(argc, argv, {weir::program<example::Balances>()});
}
