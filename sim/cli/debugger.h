#pragma once

#include <string>
#include <vector>

namespace weir::sim::cli {

/// Returns if a debugger is attached. Otherwise this process becomes gdb, which runs the program
/// again with these arguments.
void require_debugger(const std::vector<std::string>& arguments);

/// Stops in the debugger, which can then go on.
void break_here();

}  // namespace weir::sim::cli
