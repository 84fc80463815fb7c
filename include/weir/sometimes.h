#pragma once

/// \file
/// `sometimes`, which marks what a sweep of the simulator must reach. It needs no library, and does
/// nothing outside a simulated run, so it can stay in the code that ships.

#include <string_view>

namespace weir {
namespace detail {

/// Set while a simulated run is under way.
inline thread_local void (*on_sometimes)(bool condition, std::string_view name) = nullptr;

}  // namespace detail

/// Says that `condition` must be true in some run of a sweep. The sweep fails if its runs come to
/// this call and the condition never holds. Faults can be aimed at the moments when it does.
/// Returns `condition`.
inline bool sometimes(bool condition, std::string_view name) {
  if (detail::on_sometimes != nullptr) detail::on_sometimes(condition, name);
  return condition;
}

}  // namespace weir
