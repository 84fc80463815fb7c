#pragma once

#include "weir/program.h"

namespace weir {

/// The whole of a server's `main`: runs a node with these programs until it is stopped, and gives
/// the exit status. It takes every flag of `weir serve`, with or without that word before them.
/// Link `weir::server`.
int serve(int argc, char** argv, Programs programs);

}  // namespace weir
