// A server with two versions of one program, which the stock server has not.

#include "tests/programs/reducers.h"
#include "weir/serve.h"

int main(int argc, char** argv) {
  return weir::serve(
      argc, argv, {weir::program<weir::test::CounterV1>(), weir::program<weir::test::CounterV2>()});
}
