#include "core/routing/layout.h"

#include <utility>

#include "core/routing/topics.h"

namespace weir::routing {
namespace {

/// Gives the key's present home, and calls `leave` with each one before.
std::uint32_t follow(const Layout& layout, std::string_view key, auto leave) {
  const auto& [partitions, earlier] = layout;
  if (earlier.empty()) return partitions == 1 ? 0 : partition_of(key, partitions);
  std::uint32_t home = partition_of(key, earlier.front());
  const std::uint64_t hashed = hash(key);
  for (std::size_t step = 0; step < earlier.size(); ++step) {
    const std::uint32_t after = step + 1 < earlier.size() ? earlier[step + 1] : partitions;
    const auto drawn = static_cast<std::uint32_t>(mix(hashed, after) % after);
    if (drawn >= earlier[step]) leave(std::exchange(home, drawn));
  }
  return home;
}

}  // namespace

std::uint32_t Layout::home_of(std::string_view key) const {
  return follow(*this, key, [](std::uint32_t) {});
}

std::vector<std::uint32_t> Layout::earlier_homes_of(std::string_view key) const {
  std::vector<std::uint32_t> homes;
  follow(*this, key, [&homes](std::uint32_t home) { homes.push_back(home); });
  return homes;
}

}  // namespace weir::routing
