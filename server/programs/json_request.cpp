#include "server/programs/json_request.h"

#include <fmt/core.h>

#include <algorithm>

namespace weir::programs {
namespace {

constexpr int kMaxJsonDepth = 64;

/// Checks what the parser does not: the parser has no limit on depth, and takes a NUL for the end.
Result<void> scan(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    return fail(ErrorCode::invalid_argument, "malformed JSON: it holds a NUL byte");
  }
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char symbol = text[at];
    if (symbol == '"') {
      quoted = !quoted;
    } else if (quoted) {
      if (symbol == '\\') ++at;
    } else if (symbol == ']' || symbol == '}') {
      --depth;
    } else if ((symbol == '[' || symbol == '{') && ++depth > kMaxJsonDepth) {
      return fail(ErrorCode::too_large,
                  fmt::format("the JSON nests deeper than the limit of {}", kMaxJsonDepth));
    }
  }
  return {};
}

tl::unexpected<Error> missing_field(std::string_view field) {
  return fail(ErrorCode::invalid_argument, fmt::format("the field \"{}\" is missing", field));
}

}  // namespace

Result<Json> parse_request(std::string_view text) {
  if (Result<void> safe = scan(text); !safe) return fail(safe.error());
  // The library's messages differ between its releases, and quote bytes that may not be UTF-8.
  try {
    Json request = Json::parse(text);
    if (!request.is_object()) {
      return fail(ErrorCode::invalid_argument, "the request must be a JSON object");
    }
    return Result<Json>(tl::in_place, std::move(request));
  } catch (const Json::parse_error& error) {
    return fail(ErrorCode::invalid_argument, fmt::format("malformed JSON at byte {}", error.byte));
  } catch (const Json::out_of_range&) {
    return fail(ErrorCode::invalid_argument, "malformed JSON: a number is out of range");
  }
}

Result<void> expect_fields(const Json& request, std::initializer_list<std::string_view> fields) {
  for (const std::string_view field : fields) {
    if (!request.contains(field)) return missing_field(field);
  }
  for (auto field = request.begin(); field != request.end(); ++field) {
    if (std::ranges::find(fields, field.key()) == fields.end()) {
      return fail(ErrorCode::invalid_argument,
                  fmt::format("the field \"{}\" is not expected here", field.key()));
    }
  }
  return {};
}

Result<std::string> string_field(const Json& request, std::string_view field) {
  const auto found = request.find(field);
  if (found == request.end()) return missing_field(field);
  if (!found->is_string()) {
    return fail(ErrorCode::invalid_argument, fmt::format("\"{}\" must be a string", field));
  }
  return found->get<std::string>();
}

Result<std::string> key_field(std::string_view text, std::string_view field) {
  const Result<Json> request = parse_request(text);
  if (!request) return fail(request.error());
  return string_field(*request, field);
}

}  // namespace weir::programs
