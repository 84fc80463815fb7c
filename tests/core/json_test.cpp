#include <gmock/gmock.h>

#include <cmath>

#include "weir/context.h"

namespace weir::detail {
namespace {

using ::testing::HasSubstr;

struct Line {
  std::string item;
  std::uint8_t count = 1;
  bool operator==(const Line&) const = default;
  WEIR_FIELDS(item, count)
};

struct Order {
  static constexpr Event type{"Order"};
  std::vector<Line> lines;
  std::map<std::string, std::int64_t> prices;
  std::optional<std::optional<bool>> gift;
  std::variant<std::uint64_t, double> weight;
  std::chrono::seconds within{};
  bool operator==(const Order&) const = default;
  WEIR_FIELDS(lines, prices, gift, weight, within)
};

template <class T>
std::string complaint(std::string_view text, Author author = Author::person) {
  const Result<T> value = JsonReader::value_of<T>(text, author);
  return value ? "" : value.error().message;
}

TEST(Json, AValueIsWrittenByItsNames) {
  const Order order{{{"t\"é\n", 2}}, {{"tea", -5}}, {}, 0.1, std::chrono::seconds(9)};
  EXPECT_EQ(message_of(order).payload,
            R"({"lines":[{"item":"t\"é\n","count":2}],"prices":{"tea":-5},"gift":null,)"
            R"("weight":[1,0.1],"within":9})");
}

TEST(Json, EveryValueComesBackExactly) {
  const std::string binary("\xff\0\x80z", 4);
  for (const Order& order :
       {Order{}, Order{{{binary, 255}}, {{binary, INT64_MIN}}, std::optional<bool>(), UINT64_MAX},
        Order{{{std::string(1, '\0')}}, {{"", INT64_MAX}}, std::optional(false), 5e-324},
        Order{.weight = -HUGE_VAL}}) {
    EXPECT_EQ(payload_of<Order>(message_of(order)), order) << *message_of(order).payload;
  }
}

TEST(Json, WhatWasStoredBeforeATypeHadNamesStillDecodes) {
  const Order order{{{"tea", 2}}, {{"tea", 450}}};
  Message stored = message_of(order);
  stored.payload = encode_value(order);
  EXPECT_EQ(payload_of<Order>(stored), order);
}

TEST(Json, TextAsPeopleSaveItReadsAsCleanTextDoes) {
  for (const char* text :
       {"\xEF\xBB\xBF{\"item\":\"tea\"}", " {\r\n\t\"count\" : 1, \"item\": \"te\\u0061\"}\r\n"})
    EXPECT_EQ(JsonReader::value_of<Line>(text, Author::person).value(), Line{"tea"});
}

TEST(Json, OnlyAPersonsUnknownFieldIsTakenForASlip) {
  EXPECT_THAT(complaint<Line>(R"({"item":"tea","cuont":2})"),
              HasSubstr("'cuont'; its fields are item, count"));
  EXPECT_EQ(complaint<Line>(R"({"item":"tea","cuont":2})", Author::program), "");
}

TEST(Json, MistakesAreNamed) {
  EXPECT_THAT(complaint<Order>(R"({"lines":[{"count":256}]})"),
              HasSubstr("'lines.count' must be a whole number from 0 to 255"));
  EXPECT_THAT(complaint<Line>(R"({"count":1.5})"), HasSubstr("whole number"));
  EXPECT_THAT(complaint<Line>(R"({"item":7})"), HasSubstr("'item' must be a string"));
  EXPECT_THAT(complaint<Line>(R"({"item":"a","item":"b"})"), HasSubstr("'item' twice"));
  EXPECT_THAT(complaint<Line>(R"({"item":"a",})"), HasSubstr("at byte 13"));
  EXPECT_THAT(complaint<Order>(R"({"weight":[2,0]})"), HasSubstr("unknown alternative"));
  EXPECT_THAT(complaint<Line>(std::string(1'000'000, '[')), HasSubstr("nests deeper"));
}

}  // namespace
}  // namespace weir::detail
