// `weir publish --lines`, and `weir read` while its stream changes.

#include <csignal>

#include "tests/process/messaging.h"

namespace weir::test {
namespace {

using namespace std::string_literals;
using ::testing::HasSubstr;

class Reading : public Messaging {
 protected:
  Reading() { cluster.ok({"stream", "create", "s", "--bind", "s"}); }

  /// The payloads that this input gives.
  Words published(const std::string& input) {
    const std::size_t before = read_partition(client, "s", 0).size();
    publish_lines("s", input);
    Words payloads;
    for (const StoredMessage& each : read_partition(client, "s", 0)) {
      if (each.offset.value >= before) payloads.push_back(each.message.payload.value());
    }
    return payloads;
  }

  /// Replaces a stream of five messages with one of eight, behind the back of its follower.
  std::unique_ptr<Child> outflank(const Words& flags) {
    publish_lines("s", numbered_lines(5));
    auto follower = cluster.spawn(Words{"read", "s", "--follow", "--count", "13"} + flags);
    follower->await("4\n");
    follower->signal(SIGSTOP);
    cluster.ok({"stream", "delete", "s"});
    cluster.ok({"stream", "create", "s", "--bind", "s"});
    publish_lines("s", numbered_lines(8, 5));
    follower->signal(SIGCONT);
    return follower;
  }
};

TEST_F(Reading, LinesAreTheSameHoweverTheyWereSaved) {
  for (const std::string& input :
       {"é\n\nb\n"s, "é\n\nb"s, "\xef\xbb\xbfé\r\n\r\nb\r\n"s, "é\r\rb\r"s, "é\r\r\n\nb\r\n\x1a"s,
        "\xef\xbb\xbfé\n\n\xef\xbb\xbf\x62\n"s}) {
    EXPECT_EQ(published(input), (Words{"é", "", "b"})) << ::testing::PrintToString(input);
  }
  EXPECT_EQ(published("\xef\xbb\xbf"), Words{});
}

TEST_F(Reading, AllOtherBytesOfALineStay) {
  EXPECT_EQ(published("\0a\rb \n\xe9\xff\t\n"s), (Words{"\0a\rb "s, "\xe9\xff\t"}));
}

TEST_F(Reading, ACharacterMayArriveInPieces) {
  const auto publisher = cluster.spawn({"publish", "s", "--lines", "--json"});
  publisher->send("a\n\xf0\x9f");
  publisher->await("\"line\"");
  publisher->send("\x98\x80\n");
  EXPECT_EQ(publisher->wait(), 0) << publisher->err();
  EXPECT_EQ(cluster.ok({"read", "s"}), "a\n😀\n");
}

TEST_F(Reading, Utf16AndUtf32AreRefusedByName) {
  for (const std::string& input :
       {"\xff\xfex\0\n\0"s, "\xfe\xff\0x\0\n"s, "\xff\xfe\0\0x\0\0\0"s, "\0\0\xfe\xff\0\0\0x"s}) {
    const Finished finished = cluster.run({"publish", "s", "--lines"}, input);
    EXPECT_EQ(finished.status, 1);
    EXPECT_THAT(finished.err, HasSubstr("UTF-16 or UTF-32"));
  }
  EXPECT_EQ(published("a\n\xff\xfe\n"), (Words{"a", "\xff\xfe"}));
  EXPECT_EQ(read_partition(client, "s", 0).size(), 2U);
}

TEST_F(Reading, AFollowerWhoseStreamIsMadeAgainSaysSoAndSkipsNothing) {
  const Finished finished = finish(*outflank({}));
  EXPECT_EQ(finished.status, 0);
  EXPECT_EQ(finished.out, numbered_lines(13));
  EXPECT_THAT(finished.err, HasSubstr("deleted and made again"));
}

TEST_F(Reading, OneThatKeepsCountEndsThere) {
  const Finished finished = finish(*outflank({"--from", "0"}));
  EXPECT_EQ(finished.status, 1);
  EXPECT_EQ(finished.out, numbered_lines(5));
  EXPECT_THAT(finished.err, HasSubstr("deleted and made again"));
}

TEST_F(Reading, SoDoesAConsumer) {
  const Finished finished = finish(*outflank({"--consumer", "c"}));
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("deleted"));
  EXPECT_EQ(cluster.ok({"read", "s", "--consumer", "c"}), numbered_lines(8, 5));
}

}  // namespace
}  // namespace weir::test
