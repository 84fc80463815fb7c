#include <csignal>

#include "tests/process/messaging.h"

namespace weir::test {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

class Retention : public Messaging {
 protected:
  static constexpr std::uint64_t kPayloadBytes = 8 << 10;

  /// One at a time, so that no batch spans what would be several segments.
  void fill(int count) {
    for (int i = 0; i < count; ++i) {
      only_copy(client.publish({.topic = "t", .payload = std::string(kPayloadBytes, 'x')}).get());
    }
  }

  void await_earliest(std::uint64_t least) {
    ASSERT_TRUE(eventually([&] { return must(client.offsets("log", 0)).earliest.value >= least; }));
  }

  [[nodiscard]] json partition() const { return ask({"stream", "info", "log"})["partitions"][0]; }
};

TEST_F(Retention, ByAgeEmptiesTheStreamWhichKeepsItsNextOffset) {
  cluster.ok({"stream", "create", "log", "--bind", "t", "--retention", "500ms"});
  fill(20);
  await_earliest(20);
  EXPECT_TRUE(eventually([&] { return segment_bytes_in(cluster.data(1)) < kPayloadBytes; }));
  EXPECT_EQ(cluster.ok({"read", "log"}), "");

  cluster.ok({"stream", "update", "log", "--retention", "none"});
  cluster.stop({1}, SIGKILL);
  cluster.start(1);
  EXPECT_EQ(partition()["earliest"], 20);
  EXPECT_EQ(partition()["next"], 20);
  EXPECT_THAT(cluster.ok({"publish", "t", "new"}), HasSubstr("offset 20 "));
  EXPECT_EQ(cluster.ok({"read", "log", "--from", "2001-01-01"}), "new\n");
}

TEST_F(Retention, BySizeKeepsTheNewestAndGivesTheDiskBack) {
  const json created = ask({"stream", "create", "log", "--bind", "t", "--max-bytes", "256KiB"});
  EXPECT_EQ(created["max_bytes"], 256 << 10);
  EXPECT_EQ(created["retention"], nullptr);
  fill(200);
  await_earliest(200 - 40);
  EXPECT_TRUE(eventually([&] { return segment_bytes_in(cluster.data(1)) < 400 << 10; }));

  const int earliest = partition()["earliest"];
  EXPECT_GE(200 - earliest, 31);
  EXPECT_EQ(ask({"read", "log", "--count", "1"})["offset"], earliest);
  expect_refusal(cluster.run({"read", "log", "--from", "1"}), 1,
                 "removed by retention; the earliest is " + std::to_string(earliest));
  const auto fetched = client.fetch({.stream = "log", .from = Offset(1)}).get();
  EXPECT_EQ(fetched.error().code, ErrorCode::out_of_range);
}

TEST_F(Retention, AnUpdateAppliesToWhatIsStoredAlready) {
  cluster.ok({"stream", "create", "log", "--bind", "t"});
  fill(5);
  cluster.ok({"stream", "update", "log", "--retention", "200ms"});
  await_earliest(5);
  EXPECT_THAT(cluster.ok({"stream", "info", "log"}), ::testing::ContainsRegex("retention +200ms"));
}

TEST_F(Retention, AnOvertakenReaderSaysWhatItMissedUnlessItNamedAnOffset) {
  cluster.ok({"stream", "create", "log", "--bind", "t", "--max-bytes", "64KiB"});
  cluster.ok({"publish", "t", "first"});
  const auto tolerant = cluster.spawn({"read", "log", "--follow"});
  const auto exact = cluster.spawn({"read", "log", "--follow", "--from", "0"});
  for (Child* reader : {tolerant.get(), exact.get()}) {
    reader->await("first");
    reader->signal(SIGSTOP);
  }
  fill(100);
  cluster.ok({"publish", "t", "last"});
  await_earliest(80);
  for (Child* reader : {tolerant.get(), exact.get()}) reader->signal(SIGCONT);

  tolerant->await("last\n");
  std::size_t missed = 0;
  for (const std::string& warning : lines_of(tolerant->err())) {
    missed += std::stoul(warning.substr(std::string_view("weir: warning: missed ").size()));
  }
  EXPECT_GT(missed, 0U);
  EXPECT_EQ(lines_of(tolerant->out()).size() + missed, 102U);
  EXPECT_EQ(exact->wait(), 1);
  EXPECT_THAT(exact->err(), HasSubstr("the earliest is"));
}

}  // namespace
}  // namespace weir::test
