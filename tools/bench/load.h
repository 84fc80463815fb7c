#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

namespace weir::bench {

/// What a broker is given.
struct Load {
  /// Beside Redis, a multiple of `connections * in_flight`.
  std::uint64_t messages = 1'000'000;
  std::size_t size = 128;
  std::size_t connections = 50;
  std::size_t in_flight = 16;
  std::filesystem::path data = ".";
};

/// Each starts a fresh server, publishes, kills and restarts it, and reads everything back. They
/// give acknowledged publishes per second, and throw if a message is missing or wrong.
double measure_weir(const Load& load);
double measure_redis(const Load& load);

}  // namespace weir::bench
