#include "server/programs/stock.h"

#include "tests/programs/partition.h"

namespace weir::test {
namespace {

TEST(StockBalances, RejectsOverdraftAndOverflow) {
  Partition bank({balances_program()});
  const auto adjust = [&](const std::string& delta) {
    return bank.apply(R"({"account":"a","delta":)" + delta + "}");
  };
  EXPECT_EQ(adjust("10"), "10");
  EXPECT_THAT(reason(adjust("-11")), HasSubstr("overdraft"));
  EXPECT_THAT(reason(adjust("-9223372036854775808")), HasSubstr("overdraft"));
  EXPECT_THAT(reason(adjust("9223372036854775798")), HasSubstr("overflow"));
  EXPECT_THAT(reason(adjust("18446744073709551615")), HasSubstr("overflow"));
  for (const char* delta : {"1.5", "1e2", "\"1\"", "null", "true", "99999999999999999999"}) {
    EXPECT_THAT(reason(adjust(delta)), HasSubstr("must be an integer")) << delta;
  }
  EXPECT_EQ(adjust("9223372036854775797"), "9223372036854775807");
  EXPECT_EQ(bank.query(R"({"account":"b"})"), "0");
  EXPECT_EQ(adjust("-9223372036854775807"), "0");
  EXPECT_EQ(bank.query(R"({"account":"a"})"), "0");
}

TEST(StockBalances, NamesWhatIsWrongWithItsInput) {
  Partition bank({balances_program()});
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "malformed JSON"},
      {R"({"account":"a",)", "malformed JSON"},
      {"{\"account\":\"\xff\",\"delta\":1}", "malformed JSON"},
      {std::string(R"({"account":"a","delta":1})") + '\0', "NUL"},
      {R"({"account":"a","delta":1e999})", "out of range"},
      {"[]", "JSON object"},
      {R"({"delta":1})", "\"account\" is missing"},
      {R"({"account":"a"})", "\"delta\" is missing"},
      {R"({"account":1,"delta":1})", "must be a string"},
      {R"({"account":"a","delta":1,"detla":2})", "\"detla\" is not expected"}};
  for (const auto& [command, words] : cases) {
    EXPECT_THAT(reason(bank.apply(command)), HasSubstr(words)) << command;
  }
}

TEST(StockKv, PutsComparesAndDeletes) {
  Partition kv({kv_program()});
  EXPECT_EQ(kv.query(R"({"key":"k"})"), "null");
  EXPECT_EQ(kv.apply(R"({"op":"cas","key":"k","expect":null,"value":{"b":1, "a":"é"}})"), "true");
  EXPECT_EQ(reason(kv.apply(R"({"op":"cas","key":"k","expect":null,"value":2})")),
            R"(mismatch: the key holds {"a":"é","b":1})");
  EXPECT_EQ(kv.apply(R"({"op":"cas","key":"k","expect":{"a":"\u00e9","b":1},"value":3})"), "true");
  EXPECT_EQ(kv.apply(R"({"op":"get","key":"k"})"), "3");
  EXPECT_EQ(kv.apply(R"({"op":"put","key":"k","value":[]})"), "true");
  EXPECT_EQ(kv.query(R"({"key":"\u006b"})"), "[]");
  EXPECT_EQ(kv.apply(R"({"op":"delete","key":"k"})"), "true");
  EXPECT_EQ(kv.apply(R"({"op":"get","key":"k"})"), "null");
  EXPECT_EQ(kv.apply(R"({"op":"delete","key":"k"})"), "false");
  EXPECT_THAT(reason(kv.apply(R"({"op":"add","key":"k"})")), HasSubstr("get, put, delete or cas"));
}

TEST(StockKv, DeepNestingIsRefused) {
  Partition kv({kv_program()});
  const auto put = [&](const std::string& value) {
    return kv.apply(R"({"op":"put","key":"k","value":)" + value + "}");
  };
  EXPECT_TRUE(put(std::string(63, '[') + std::string(63, ']')));
  EXPECT_TRUE(put("\"\\\"" + std::string(100, '[') + "\""));
  EXPECT_THAT(reason(put(std::string(60'000, '[') + std::string(60'000, ']'))),
              HasSubstr("deeper than the limit of 64"));
}

}  // namespace
}  // namespace weir::test
