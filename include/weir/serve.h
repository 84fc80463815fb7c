#pragma once

/// \file
/// `serve`, the `main` of a broker with programs of your own. Link `weir::server`.

#include "weir/program.h"

namespace weir {

/// Runs a node with these programs until it is stopped, and returns the exit status. The arguments
/// are the flags of `weir serve`, with or without the word `serve` before them.
int serve(int argc, char** argv, Programs programs);

}  // namespace weir
