#include "sim/checks/judge.h"

#include <utility>

#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

void add(std::vector<std::string>& lines, const Operation& operation) {
  lines.push_back(describe(operation));
}

void add(std::vector<std::string>& lines, const Report& report) {
  lines.push_back(fmt::format("{} n{} {}", format_time(report.time), report.node,
                              trace::describe(report.event)));
}

void add(std::vector<std::string>& lines, const std::vector<std::string>& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

}  // namespace

void Judge::convict(std::string sentence, std::initializer_list<Witness> proof) {
  std::vector<std::string> lines;
  for (const Witness& witness : proof) {
    std::visit(
        [&](const auto* shown) {
          if (shown != nullptr) add(lines, *shown);
        },
        witness);
  }
  throw Failure{{}, std::move(sentence), std::move(lines)};
}

}  // namespace weir::sim
