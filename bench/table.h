#pragma once

// The results of the comparison, as Markdown tables and as a plot.

#include <string>
#include <string_view>
#include <vector>

#include "cli/traffic/traffic.h"

namespace weir::bench {

/// One work, given to Weir and to a peer in turn.
struct Race {
  std::string work;
  std::string peer;
  /// One sample for each round.
  std::vector<traffic::Sample> weir{};
  std::vector<traffic::Sample> theirs{};
};

/// A figure that is not a race of rates.
struct Finding {
  std::string work;
  std::string figure;
};

/// Compares the medians of two times, each with a value for every round.
Finding beside(std::string_view peer, std::string work, std::string_view unit,
               const std::vector<double>& weir, const std::vector<double>& theirs);

double median_rate(const std::vector<traffic::Sample>& samples);

std::string table_of(const std::vector<Race>& races);
std::string table_of(const std::vector<Finding>& findings);
/// As SVG.
std::string plot_of(const std::vector<Race>& races);

}  // namespace weir::bench
