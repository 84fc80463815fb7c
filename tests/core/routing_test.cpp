#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/routing/layout.h"
#include "core/routing/topics.h"

namespace weir::routing {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

std::string complaint(const Result<void>& result) { return result ? "" : result.error().message; }

TEST(Filters, OneCoversAnotherIfItMatchesAllThatTheOtherDoes) {
  EXPECT_TRUE(covers("a/#", "a"));
  EXPECT_TRUE(covers("a/#", "a/+/c/#"));
  EXPECT_TRUE(covers("a/+", "a/+"));
  EXPECT_FALSE(covers("a/+", "a/#"));
  EXPECT_FALSE(covers("a/b", "a/+"));
  EXPECT_FALSE(covers("a/b", "a/b/c"));
  EXPECT_FALSE(covers("a/+/#", "a"));
}

TEST(Topics, RefusalNamesTheCause) {
  EXPECT_THAT(complaint(check_topic("")), HasSubstr("empty"));
  EXPECT_THAT(complaint(check_topic("a/+")), HasSubstr("wildcard"));
  EXPECT_THAT(complaint(check_topic("a\0b"s)), HasSubstr("NUL"));
  EXPECT_THAT(complaint(check_topic("$a")), HasSubstr("broker"));
  EXPECT_THAT(complaint(check_topic(std::string(65'536, 'a'))), HasSubstr("65535"));
  EXPECT_THAT(complaint(check_topic(std::string(128, '/'))), HasSubstr("129 levels"));
  for (const char* bad : {"\xff", "\xc0\xaf", "\xed\xa0\x80", "\xe2\x82", "\xf4\x90\x80\x80"}) {
    EXPECT_THAT(complaint(check_topic(bad)), HasSubstr("UTF-8"));
  }
  EXPECT_THAT(complaint(check_filter("a/#/b")), HasSubstr("last level"));
  EXPECT_THAT(complaint(check_filter("a+")), HasSubstr("whole level"));
  EXPECT_EQ(complaint(check_topic("café/温度/🌡/" + std::string(124, '/'))), "");
  EXPECT_EQ(complaint(check_filter("+//#")), "");
}

TEST(Partitioning, HashIsFrozen) {
  EXPECT_EQ(hash(""), 0x2d06800538d394c2U);  // XXH3's published value.
  EXPECT_EQ(choose_partition({.topic = "orders/new"}, {1000}), 189U);
  EXPECT_EQ(choose_partition({.topic = "orders/new", .key = "customer-42"}, {1000}), 433U);
  EXPECT_EQ(choose_partition({.topic = "a", .key = "b", .partition = 7}, {1000}), 7U);
}

}  // namespace
}  // namespace weir::routing
