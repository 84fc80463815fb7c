// `weir consumer`, `weir read --consumer`, and applications as real processes.

#include <algorithm>
#include <csignal>

#include "tests/process/messaging.h"

namespace weir::test {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAreArray;

class Consuming : public Messaging {
 protected:
  Consuming() { cluster.ok({"stream", "create", "s", "--bind", "s"}); }

  [[nodiscard]] std::string read(const Words& flags = {}) const {
    return cluster.ok(Words{"read", "s", "--consumer", "c"} + flags);
  }
  [[nodiscard]] json info() const { return ask({"consumer", "info", "s", "c"}); }
};

TEST_F(Consuming, EachReadGoesOnWhereTheLastEnded) {
  publish_lines("s", numbered_lines(5));
  EXPECT_EQ(read({"--count", "2"}), "0\n1\n");
  EXPECT_EQ(cluster.ok({"consumer", "list"}),
            "STREAM  NAME  APPLICATION  TRACKERS  LAG\n"
            "s       c     -            0         3\n");
  EXPECT_EQ(info(), json::parse(R"({"stream": "s", "name": "c", "application": "", "lag": 3,
    "partitions": [{"partition": 0, "generation": 1, "position": 2, "lag": 3, "claims": []}]})"));
  EXPECT_EQ(ask({"consumer", "list", "s"})["consumers"], json::array({info()}));
  EXPECT_EQ(read(), "2\n3\n4\n");
  EXPECT_EQ(read(), "");
}

TEST_F(Consuming, FromAppliesOnlyToANewConsumer) {
  publish_lines("s", numbered_lines(4));
  expect_refusal(cluster.run({"read", "s", "--consumer", "c", "--from", "9"}), 1, "past the end");
  EXPECT_EQ(read({"--from", "2", "--count", "1"}), "2\n");
  EXPECT_EQ(read({"--from", "9"}), "3\n");
  EXPECT_EQ(read({"--from", "start"}), "");
}

TEST_F(Consuming, WhatCouldNotBeWrittenIsNotStored) {
  publish_lines("s", "a\n");
  EXPECT_EQ(script(R"("$0" read s --consumer c >/dev/full)")->wait(), 1);
  EXPECT_EQ(read(), "a\n");
}

TEST_F(Consuming, NorIsWhatWaitedInAPipe) {
  publish_lines("s", numbered_lines(5000));
  EXPECT_EQ(finish(*script(R"("$0" read s --consumer c --follow | head -n1)")).out, "0\n");
  EXPECT_TRUE(finish(*script(R"("$0" read s --consumer c | cat)")).out == numbered_lines(4999, 1));
  EXPECT_EQ(info()["lag"], 0);
}

TEST_F(Consuming, ThePositionFollowsASlowReaderWithinABatch) {
  publish_lines("s", numbered_lines(5));
  const auto reader = script(
      R"("$0" read s --consumer c | { read a; read b; while [ -e stdout ]; do sleep 0.05; done; })");
  EXPECT_TRUE(eventually([&] {
    const std::vector<ConsumerInfo> all = must(client.consumers("s"));
    return !all.empty() && all.front().lag == 3;
  }));
}

TEST_F(Consuming, ACountAcrossPartitionsLosesAndRepeatsNothing) {
  cluster.ok({"stream", "create", "wide", "--bind", "wide", "--partitions", "3"});
  for (std::uint32_t i = 0; i < 12; ++i) {
    must(client.publish({.topic = "wide", .payload = std::to_string(i), .partition = i / 4}).get());
  }
  const Words command{"read", "wide", "--consumer", "c"};
  EXPECT_EQ(cluster.ok(command + Words{"--partition", "2", "--count", "1"}), "8\n");
  EXPECT_EQ(cluster.ok(command + Words{"--count", "6"}), numbered_lines(6));
  EXPECT_THAT(lines_of(cluster.ok(command + Words{"--follow", "--count", "5"})),
              UnorderedElementsAreArray({"6", "7", "9", "10", "11"}));
  EXPECT_EQ(ask({"consumer", "reset", "wide", "c", "--to", "start", "--partition", "1"})["lag"], 4);
}

TEST_F(Consuming, AResetMovesThePositionAndSaysThatEffectsRepeat) {
  publish_lines("s", numbered_lines(3));
  const Words reset{"consumer", "reset", "s", "c"};
  expect_refusal(cluster.run(reset + Words{"--to", "end"}), 1, "no consumer 'c'");
  EXPECT_EQ(read(), numbered_lines(3));
  for (const auto& [to, lag] : {std::pair{"start", 3}, {"end", 0}, {"2001-01-01", 3}, {"2", 1}}) {
    EXPECT_THAT(cluster.run(reset + Words{"--to", to}).err, HasSubstr("will happen again"));
    EXPECT_EQ(info()["lag"], lag) << to;
  }
  expect_refusal(cluster.run(reset), 2, "--to");
  expect_refusal(cluster.run(reset + Words{"--to", "4"}), 1, "past the end");
  EXPECT_EQ(read(), "2\n");
}

TEST_F(Consuming, AFollowerHoldsAClaimWhichPreventsDeletion) {
  publish_lines("s", "first\n");
  const auto follower = cluster.spawn({"read", "s", "--consumer", "c", "--follow", "--count", "2"});
  follower->await("first");
  EXPECT_THAT(cluster.ok({"consumer", "info", "s", "c"}), HasSubstr("0-127@2"));
  expect_refusal(cluster.run({"consumer", "delete", "s", "c"}), 1, "running trackers");
  publish_lines("s", "second\n");
  EXPECT_EQ(follower->wait(), 0);
  EXPECT_EQ(follower->out(), "first\nsecond\n");
  cluster.ok({"consumer", "delete", "s", "c"});
  expect_refusal(cluster.run({"consumer", "info", "s", "c"}), 1, "no consumer 'c'");
}

class Applications : public Messaging {
 protected:
  Applications() : Messaging(1, {"--claim-timeout", "2s"}) {
    cluster.ok({"stream", "create", "echo", "--bind", "echo"});
  }

  [[nodiscard]] std::unique_ptr<Child> launch(const Words& environment = {}) const {
    return std::make_unique<Child>(Words{built_program("echo-application")},
                                   environment + Words{"WEIR_SERVER=" + cluster.port(1).address()});
  }

  /// One of two instances gets this signal in the middle of a batch.
  void lose_an_instance_to(int signal) {
    const auto doomed = launch({"HOLD=1"});
    doomed->await("ready");
    const auto survivor = launch();
    survivor->await("ready");
    ASSERT_TRUE(eventually([&] {
      const std::vector<Claim> claims = shared().claims;
      return claims.size() == 2 && claims[1].end == kSegments;
    }));
    // The first to join has the lower segments.
    std::string key = "k";
    while (segment_of(key) >= kSegments / 2) key += 'k';
    publish_lines("$event", numbered_lines(200));
    cluster.ok({"publish", "$event", "hold", "--key", key});
    ASSERT_TRUE(
        eventually([&] { return cluster.ok({"read", "echo"}).find("hold") != std::string::npos; }));
    publish_lines("$event", numbered_lines(200, 200));
    doomed->signal(signal);

    survivor->await("handled hold");
    ASSERT_TRUE(eventually([&] { return shared().lag == 0; }));
    Words echoes = lines_of(cluster.ok({"read", "echo"}));
    Words expected = lines_of(numbered_lines(400) + "hold\n");
    std::ranges::sort(echoes);
    std::ranges::sort(expected);
    EXPECT_EQ(echoes, expected);
    survivor->signal(SIGTERM);
    EXPECT_EQ(survivor->wait(), 0) << survivor->err();
    EXPECT_TRUE(shared().claims.empty());
  }

  ConsumerInfo shared() { return must(client.consumers("$event")).at(0); }
};

TEST_F(Applications, EachEventHasItsEffectOnceThoughAnInstanceIsKilled) {
  lose_an_instance_to(SIGKILL);
}

TEST_F(Applications, AFrozenInstanceLosesItsSegmentsAfterTheClaimTimeout) {
  lose_an_instance_to(SIGSTOP);
}

TEST_F(Applications, ATraceThatCannotBeWrittenIsAnErrorAtTheStart) {
  expect_refusal(finish(*launch({"WEIR_TRACE=no/such/folder"})), 1,
                 "WEIR_TRACE: cannot write no/such");
}

TEST(ClaimTimeout, IsAtLeastASecond) {
  Child node(weir_command({"serve", "--check", "--claim-timeout", "100ms"}));
  EXPECT_THAT(finish(node).err, HasSubstr("claim timeout must be at least a second"));
}

TEST_F(Applications, VariablesChooseTheNamespaceAndTheDefaultConsumers) {
  const auto consumer_with = [this](const std::string& space, const Words& variables) {
    const auto instance = launch(variables + Words{"WEIR_NAMESPACE=" + space});
    instance->await("ready");
    instance->signal(SIGINT);
    EXPECT_EQ(instance->wait(), 0);
    return ask({"consumer", "list", "--namespace", space})["consumers"].at(0)["name"];
  };
  const std::string mode = "WEIR_UNCONFIGURED_HANDLER_CONSUMER_MODE=";
  const std::string recent = "WEIR_DEFAULTS_VERSION=2026.05.20";
  EXPECT_EQ(consumer_with("a", {recent}), "echo_Repeater");
  EXPECT_EQ(consumer_with("b", {mode + "perHandler"}), "echo_Repeater");
  EXPECT_EQ(consumer_with("c", {recent, mode + "defaultAppConsumer"}), "echo_EVENT");
  expect_refusal(finish(*launch({mode + "each"})), 1, "'each' is not perHandler");
}

}  // namespace
}  // namespace weir::test
