#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace weir::bench {

struct Trial {
  std::size_t rounds = 3;
  /// Divides the amount of every work, for a quick run.
  std::uint64_t divisor = 1;
  std::filesystem::path data = ".";
  std::filesystem::path plot = "comparison.svg";
  /// Empty means all.
  std::vector<std::string> only{};
};

/// The names that `Trial::only` may hold.
std::vector<std::string_view> work_names();

/// Measures Weir beside its peers and alone, prints the table and draws the plot.
void compare_with_peers(const Trial& trial);

}  // namespace weir::bench
