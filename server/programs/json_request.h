#pragma once

#include <nlohmann/json.hpp>

#include <initializer_list>
#include <string>
#include <string_view>

#include "weir/result.h"

namespace weir::programs {

using Json = nlohmann::json;

/// Parses an object. Its nesting is bounded, so it is safe to copy, compare and print.
Result<Json> parse_request(std::string_view text);
/// Fails unless the request has exactly these fields.
Result<void> expect_fields(const Json& request, std::initializer_list<std::string_view> fields);
Result<std::string> string_field(const Json& request, std::string_view field);
/// Parses a request only for one field.
Result<std::string> key_field(std::string_view text, std::string_view field);

}  // namespace weir::programs
