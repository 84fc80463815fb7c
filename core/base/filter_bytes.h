#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

namespace weir {

/// What these filters count towards `Caps::filter_bytes`.
inline std::size_t filter_bytes_of(const std::vector<std::string>& filters) {
  // Roughly what each level takes in the index.
  constexpr std::size_t kLevelBytes = 128;
  std::size_t bytes = 0;
  for (const std::string& filter : filters) {
    bytes +=
        filter.size() + kLevelBytes * static_cast<std::size_t>(1 + std::ranges::count(filter, '/'));
  }
  return bytes;
}

}  // namespace weir
