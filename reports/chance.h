#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reports/recording.h"

namespace weir::reports {

/// Of the `forks` of a failing run that went their own ways from `time` on, how many failed too.
struct Chance {
  Duration time{};
  std::uint32_t failed = 0;
  std::uint32_t forks = 0;
};

/// A section of a page: the plot, when the chance rose most, and what happened then. The chances
/// are in the order of time. Empty if there are fewer than two.
std::string chance_section(const Recording& recording, const std::vector<Chance>& chances);

}  // namespace weir::reports
