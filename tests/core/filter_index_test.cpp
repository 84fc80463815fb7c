#include "core/routing/filter_index.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/base/frame.h"
#include "core/routing/topics.h"

namespace weir::routing {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Target = FilterIndex::Target;

bool matches(std::string_view filter, std::string_view topic) {
  FilterIndex index;
  index.add(filter, 0);
  return !index.match(topic).empty();
}

TEST(Filters, HashMatchesAnyNumberOfLevelsEvenNone) {
  EXPECT_TRUE(matches("sport/#", "sport"));
  EXPECT_TRUE(matches("sport/#", "sport/a/b"));
  EXPECT_TRUE(matches("foo/+/#", "foo/bar"));
  EXPECT_FALSE(matches("foo/+/#", "foo"));
  EXPECT_FALSE(matches("sport/#", "sports"));
}

TEST(Filters, PlusMatchesExactlyOneLevelEvenAnEmptyOne) {
  EXPECT_TRUE(matches("a/+/c", "a//c"));
  EXPECT_TRUE(matches("a/+", "a/"));
  EXPECT_TRUE(matches("+/+", "/finance"));
  EXPECT_FALSE(matches("+", "/finance"));
  EXPECT_FALSE(matches("sport/+", "sport"));
}

TEST(Filters, NamesMatchByteForByte) {
  EXPECT_TRUE(matches("t/时间", "t/时间"));
  EXPECT_FALSE(matches("t/时间", "t/时"));
  EXPECT_FALSE(matches("a/b", "a//b"));
  EXPECT_FALSE(matches("a", "a/"));
  EXPECT_FALSE(matches("a", "A"));
}

TEST(Filters, LeadingWildcardSkipsTheBrokersTopics) {
  EXPECT_FALSE(matches("#", "$SYS/x"));
  EXPECT_FALSE(matches("+/#", "$SYS/x"));
  EXPECT_TRUE(matches("a/+", "a/$b"));
  FilterIndex index;
  index.add("#", 1);
  index.add("$SYS/#", 1);
  EXPECT_THAT(index.match("$SYS/x"), ElementsAre(1));
}

TEST(Filters, TargetIsFoundOnceHoweverManyOfItsFiltersMatch) {
  FilterIndex index;
  for (const char* filter : {"a/#", "a/+", "a/b"}) index.add(filter, 4);
  index.add("#", 2);
  index.add("b", 3);
  EXPECT_THAT(index.match("a/b"), ElementsAre(2, 4));
}

TEST(Filters, NamesWithTheSameHashStayApart) {
  std::map<std::uint32_t, std::string> names;
  std::string first;
  std::string second;
  for (int i = 0; first.empty(); ++i) {
    second = std::to_string(i);
    const auto [entry, fresh] = names.emplace(static_cast<std::uint32_t>(hash(second)), second);
    if (!fresh) first = entry->second;
  }
  FilterIndex index;
  index.add(first + "/x", 1);
  EXPECT_THAT(index.match(second + "/x"), IsEmpty());
  index.add(second + "/x", 2);
  EXPECT_THAT(index.match(first + "/x"), ElementsAre(1));
  index.remove(first + "/x", 1);
  EXPECT_THAT(index.match(first + "/x"), IsEmpty());
  EXPECT_THAT(index.match(second + "/x"), ElementsAre(2));
}

TEST(Filters, SurviveTheTableGrowingAndShrinking) {
  constexpr Target kFilters = 10'000;
  const auto filter = [](Target target) { return fmt::format("a/{}/+", target); };
  FilterIndex index;
  for (Target target = 0; target < kFilters; ++target) index.add(filter(target), target);
  for (Target target = 0; target < kFilters; ++target) {
    const std::string topic = fmt::format("a/{}/b", target);
    ASSERT_EQ(index.match(topic), std::vector{target});
    index.remove(filter(target), target);
    ASSERT_TRUE(index.match(topic).empty());
  }
  EXPECT_TRUE(index.empty());
}

/// Few names and few levels, so that filters overlap and topics meet them.
std::string any_path(std::vector<std::string> names) {
  names.insert(names.end(), {"a", "b", "", "$s", "a name too long to lie in its node"});
  const auto depth = *rc::gen::inRange<std::size_t>(1, 5);
  const auto levels =
      *rc::gen::container<std::vector<std::string>>(depth, rc::gen::elementOf(names));
  const std::string path = fmt::format("{}", fmt::join(levels, "/"));
  return path.empty() ? "/" : path;
}

std::string any_filter() {
  const std::string path = any_path({"+", "+"});
  return *rc::gen::element(path, path, path, path + "/#", path + "/#", std::string("#"));
}

RC_GTEST_PROP(Filters, IndexAgreesWithTryingEveryFilter, ()) {
  FilterIndex index;
  std::multiset<std::pair<std::string, Target>> added;
  std::vector<Target> found;
  const int steps = *rc::gen::inRange(0, 150);
  for (int step = 0; step < steps || !added.empty(); ++step) {
    const int choice = step < steps ? *rc::gen::resize(100, rc::gen::inRange(0, 10)) : 0;
    std::pair binding(any_filter(), *rc::gen::element<Target>(0, 1, 2, ~Target{0}));
    if (choice < 3 && !added.empty()) binding = *rc::gen::elementOf(added);
    if (choice < 4) {
      index.remove(binding.first, binding.second);
      added.extract(binding);
    } else {
      index.add(binding.first, binding.second);
      added.insert(binding);
    }
    RC_ASSERT(index.empty() == added.empty());

    const std::string topic = any_path({"c"});
    std::set<Target> expected;
    for (const auto& [filter, target] : added) {
      if (covers(filter, topic)) expected.insert(target);
    }
    index.match(topic, found);
    RC_ASSERT(found == std::vector(expected.begin(), expected.end()));
  }
}

TEST(NextCandidate, PassesNoMatchAndSkipsTheRestOfALevel) {
  // Names that sort on either side of a slash.
  const auto paths = [](const std::vector<std::string>& names) {
    std::vector<std::string> all = names;
    for (std::size_t i = 0; std::ranges::count(all[i], '/') < 2; ++i) {
      for (const std::string& name : names) all.push_back(all[i] + "/" + name);
    }
    return all;
  };
  std::vector<std::string> topics = paths({"", "a", "a!", "ab", "b"});
  std::ranges::sort(topics);
  for (const std::string& filter : paths({"", "a", "a!", "b", "+", "#"})) {
    if (!check_filter(filter)) continue;
    for (auto from = topics.begin(); from != topics.end(); ++from) {
      const std::string next = next_candidate(filter, *from);
      ASSERT_GE(next, *from) << filter;
      for (auto passed = from; passed != topics.end() && *passed < next; ++passed) {
        ASSERT_FALSE(covers(filter, *passed)) << filter << " from " << *from;
      }
    }
  }
  EXPECT_EQ(next_candidate("sites/+/d7/state", "sites/a/d1/state"), "sites/a/d7");
  EXPECT_EQ(next_candidate("sites/+/d7/state", "sites/a/d70/state"), "sites/a0");
  EXPECT_EQ(next_candidate("sites/+", "sites/a/d1"), "sites/a0");
}

}  // namespace
}  // namespace weir::routing
