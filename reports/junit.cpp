#include "reports/junit.h"

#include <fmt/core.h>

#include "reports/markup.h"

namespace weir::reports {
namespace {

struct Totals {
  void add(const TestCase& test) {
    ++tests;
    failures += test.failure ? 1 : 0;
    time += test.time;
  }
  [[nodiscard]] std::string attributes() const {
    return fmt::format(R"(tests="{}" failures="{}" errors="0" time="{:.3f}")", tests, failures,
                       time.count());
  }

  std::size_t tests = 0;
  std::size_t failures = 0;
  std::chrono::duration<double> time{};
};

std::string element_of(const TestSuite& suite, const TestCase& test) {
  std::string xml =
      fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}">)", as_markup(suite.name),
                  as_markup(test.name), std::chrono::duration<double>(test.time).count());
  if (const auto& failure = test.failure) {
    xml += fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", as_markup(failure->type),
                       as_markup(failure->message), as_markup(failure->details));
  }
  if (!test.output.empty()) xml += "<system-out>" + as_markup(test.output) + "</system-out>";
  return xml + "</testcase>\n";
}

}  // namespace

std::string junit_xml(const std::vector<TestSuite>& suites) {
  Totals all;
  std::string body;
  for (const TestSuite& suite : suites) {
    Totals own;
    std::string cases;
    for (const TestCase& test : suite.cases) {
      all.add(test);
      own.add(test);
      cases += element_of(suite, test);
    }
    body += fmt::format("  <testsuite name=\"{}\" {}>\n{}  </testsuite>\n", as_markup(suite.name),
                        own.attributes(), cases);
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n{}</testsuites>\n",
      all.attributes(), body);
}

}  // namespace weir::reports
