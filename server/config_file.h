#pragma once

#include <set>
#include <string>
#include <vector>

#include "server/settings.h"

namespace weir::server {

/// Applies a TOML file whose keys are the settings' names, and gives the names that it holds.
/// An error names the file, the line and the cause.
Result<std::set<std::string>> apply_config_file(const std::string& path,
                                                const std::vector<Setting>& settings);

/// The settings that have a value, as such a file.
std::string as_config_file(const std::vector<Setting>& settings);

}  // namespace weir::server
