#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

namespace weir::bench {

/// What a broker is given.
struct Load {
  std::uint64_t messages = 1'000'000;
  std::size_t size = 128;
  std::filesystem::path data = ".";
};

}  // namespace weir::bench
