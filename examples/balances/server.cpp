#include "examples/balances/balances.h"
#include "weir/serve.h"

int main(int argc, char** argv) {
  return weir::serve(argc, argv, {weir::program<example::Balances>()});
}
