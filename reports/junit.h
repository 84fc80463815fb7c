#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weir/types.h"

namespace weir::reports {

struct TestCase {
  struct Failure {
    std::string type;
    std::string message;
    std::string details;
  };

  std::string name;
  Duration time{};
  std::optional<Failure> failure{};
  std::string output{};
};

struct TestSuite {
  std::string name;
  std::vector<TestCase> cases{};
};

std::string junit_xml(const std::vector<TestSuite>& suites);

}  // namespace weir::reports
