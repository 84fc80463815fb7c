#pragma once

#include <optional>
#include <string_view>

namespace weir::api {

/// A file that the build has compiled in, by its path from this folder.
std::optional<std::string_view> built_in_file(std::string_view name);

}  // namespace weir::api
