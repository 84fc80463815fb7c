// A server that speaks only the oldest version of the protocol.

#include "core/wire/protocol.h"
#include "tools/weir/serve.h"

int main(int argc, char** argv) {
  return weir::cli::serve_up_to(weir::wire::kOldestVersion, argc, argv, {});
}
