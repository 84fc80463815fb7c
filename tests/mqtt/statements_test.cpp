// docs/mqtt-statements.md names a test for each of the standards' statements on servers.

#include <fstream>
#include <set>
#include <sstream>

#include "tests/mqtt/rig.h"

namespace weir::test {
namespace {

/// Without the suite and the version.
std::set<std::string> test_names() {
  std::set<std::string> names;
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  for (int i = 0; i < all.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *all.GetTestSuite(i);
    const std::string_view suite_name = suite.name();
    for (int j = 0; j < suite.total_test_count(); ++j) {
      const std::string name = suite.GetTestInfo(j)->name();
      if (suite_name != "Five") names.insert("3.1.1 " + name.substr(0, name.find('/')));
      if (suite_name != "Three") names.insert("5.0 " + name.substr(0, name.find('/')));
    }
  }
  return names;
}

/// The words in backquotes that begin with a capital.
Strings tests_named_in(const std::string& cell) {
  Strings named;
  std::istringstream parts(cell);
  for (std::string part; std::getline(parts, part, '`') && std::getline(parts, part, '`');) {
    if (part[0] >= 'A' && part[0] <= 'Z') named.push_back(part);
  }
  return named;
}

TEST(Statements, EachIsListedOnceWithATestOfItsVersionOrAsUnmet) {
  const std::set<std::string> tests = test_names();
  std::set<std::string> listed;
  std::ifstream page(WEIR_STATEMENTS);
  for (std::string line; std::getline(page, line);) {
    Strings cells;
    std::istringstream row(line);
    for (std::string cell; std::getline(row, cell, '|');) cells.push_back(cell);
    if (cells.size() != 5 || line.find("-") == std::string::npos || line.starts_with("|--"))
      continue;
    SCOPED_TRACE(line);
    const Strings named = tests_named_in(cells[4]);
    EXPECT_TRUE(!named.empty() || cells[4].starts_with(" Unmet") ||
                cells[4].starts_with(" Does not arise"));
    for (const auto& [version, cell] :
         {std::pair("3.1.1 ", cells[1]), std::pair("5.0 ", cells[2])}) {
      std::istringstream numbers(cell);
      for (std::string number; numbers >> number;) {
        EXPECT_TRUE(listed.insert(version + number).second) << number;
        for (const std::string& test : named) EXPECT_TRUE(tests.contains(version + test)) << test;
      }
    }
  }
  // No number is left out within a section. Those that bind only clients have a row too.
  for (const std::string& statement : listed) {
    const std::size_t dash = statement.rfind('-');
    const int place = std::stoi(statement.substr(dash + 1));
    const std::string before = statement.substr(0, dash + 1) + std::to_string(place - 1);
    // 5.0 has no such statement.
    EXPECT_TRUE(place == 1 || listed.contains(before) || before == "5.0 2.2.1-1") << before;
  }
  EXPECT_GT(listed.size(), 380);
}

}  // namespace
}  // namespace weir::test
