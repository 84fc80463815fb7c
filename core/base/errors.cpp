#include <fmt/core.h>

#include "core/base/assert.h"
#include "weir/result.h"
#include "weir/state.h"

namespace weir {

void assertion_failed(const char* condition, const char* file, int line) {
  throw AssertionFailure(fmt::format("{}:{}: assertion failed: {}", file, line, condition));
}

std::string to_string(const Fingerprint& fingerprint) {
  return fmt::format("{} version {} ({} scope, schema '{}')", fingerprint.name, fingerprint.version,
                     fingerprint.scope == Scope::key ? "key" : "partition", fingerprint.schema);
}

std::string_view to_string(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
      return "invalid_argument";
    case ErrorCode::not_found:
      return "not_found";
    case ErrorCode::already_exists:
      return "already_exists";
    case ErrorCode::too_large:
      return "too_large";
    case ErrorCode::out_of_range:
      return "out_of_range";
    case ErrorCode::overloaded:
      return "overloaded";
    case ErrorCode::unavailable:
      return "unavailable";
    case ErrorCode::conflict:
      return "conflict";
    case ErrorCode::expired:
      return "expired";
    case ErrorCode::aborted:
      return "aborted";
    case ErrorCode::unknown_outcome:
      return "unknown_outcome";
    case ErrorCode::closed:
      return "closed";
    case ErrorCode::protocol:
      return "protocol";
    case ErrorCode::io:
      return "io";
    case ErrorCode::corrupt:
      return "corrupt";
    case ErrorCode::denied:
      return "denied";
    case ErrorCode::incompatible:
      return "incompatible";
    case ErrorCode::superseded:
      return "superseded";
    case ErrorCode::handler_failed:
      return "handler_failed";
  }
  return "other";  // From a newer peer.
}

}  // namespace weir
