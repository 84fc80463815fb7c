#pragma once

#include <string>
#include <vector>

#include "reports/chance.h"
#include "reports/recording.h"

namespace weir::reports {

/// What a run was asked to do.
struct Script {
  /// Its counts, on one line.
  std::string size;
  std::vector<std::string> steps;
  std::string plan;
  std::string replay_command;
  /// Of a failure, if the run was forked.
  std::vector<Chance> chances{};
};

/// One HTML page that needs no other file. Without Graphviz it says so in place of the pictures.
std::string page(const Recording& recording, const Script& script);

}  // namespace weir::reports
