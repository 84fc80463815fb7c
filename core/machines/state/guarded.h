#pragma once

#include <cstddef>
#include <exception>
#include <string>
#include <utility>

#include "weir/result.h"

namespace weir::state {

/// Bounds a rejection's reason, because the receipt stores it.
inline constexpr std::size_t kMaxReasonBytes = 1024;

/// A program's refusal. The error code is fixed, since a code such as `overloaded` would make the
/// client retry.
inline tl::unexpected<Error> rejection(std::string reason) {
  if (reason.size() > kMaxReasonBytes) {
    std::size_t end = kMaxReasonBytes - 3;
    while (end > 0 && (static_cast<unsigned char>(reason[end]) & 0xc0U) == 0x80) --end;
    reason = reason.substr(0, end) + "...";
  }
  return fail(ErrorCode::invalid_argument, std::move(reason));
}

/// Calls an application's code, which returns a `Result` or throws anything at all.
template <class Call>
auto guarded(const Call& call) -> decltype(call()) {
  try {
    auto outcome = call();
    if (!outcome) return rejection(std::move(outcome.error().message));
    return outcome;
  } catch (const std::exception& thrown) {
    return rejection(std::string("the program threw: ") + thrown.what());
  } catch (...) {
    return rejection("the program threw something that is not a std::exception");
  }
}

}  // namespace weir::state
