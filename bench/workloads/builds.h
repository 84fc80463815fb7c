#pragma once

#include <filesystem>

#include "bench/comparison.h"

namespace weir::bench {

/// Gives the works `small` and `large` to this build of `weir` and to the one at `before`, in turn.
/// Prints their rates, and their servers' processor time for a message.
void compare_builds(const std::filesystem::path& before, const Trial& trial);

}  // namespace weir::bench
