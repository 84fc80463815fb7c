#pragma once

#include <optional>
#include <string_view>

#include "core/frontends/http/service.h"

namespace weir::api {

/// The console's files and the API's description, which anyone may have.
std::optional<http::Response> page_at(std::string_view path);

}  // namespace weir::api
