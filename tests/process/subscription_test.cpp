#include <csignal>

#include "tests/process/messaging.h"

namespace weir::test {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

class Subscribing : public Messaging {
 protected:
  Subscribing() : Messaging(1, {"--max-subscription-bytes", "1MiB"}) {}
};

TEST_F(Subscribing, PrintsEachLaterMessageAtOnceUntilASignal) {
  cluster.ok({"publish", "t", "earlier"});
  for (const int signal : {SIGINT, SIGTERM}) {
    const auto listener = subscriber({"t", "--json"});
    cluster.ok({"publish", "t", "hello", "--key", "k", "--header", "a=1"});
    listener->await("hello");
    listener->signal(signal);
    EXPECT_EQ(listener->wait(), 0);
    EXPECT_EQ(json::parse(listener->out()), json::parse(R"({
      "topic": "t", "payload": "hello", "key": "k", "id": null, "partition": null, "offset": null,
      "timestamp": null, "headers": [{"name": "a", "value": "1"}]})"));
  }
}

TEST_F(Subscribing, ASignalEndsItWhileItSubscribesAgain) {
  const auto listener = subscriber({"t"});
  cluster.stop({1}, SIGKILL);
  listener->await("subscribing again");
  listener->signal(SIGTERM);
  EXPECT_EQ(listener->wait(), 0);
}

TEST_F(Subscribing, StopsAtItsCountWithinABatch) {
  const auto listener = subscriber({"t", "--count", "3"});
  publish_lines("t", numbered_lines(100));
  EXPECT_EQ(listener->wait(), 0);
  EXPECT_EQ(listener->out(), "0\n1\n2\n");
}

TEST_F(Subscribing, AStoppedSubscriberIsDisconnectedAndHoldsUpNoOneElse) {
  const auto stopped = subscriber({"t"});
  Subscription other = must(client.subscribe({.filters = {"t"}}));
  stopped->signal(SIGSTOP);
  // Far more than the node's limit and the sockets' buffers together.
  const std::string payload(128 << 10, 'x');
  for (int i = 0; i < 400; ++i) {
    must(client.publish({.topic = "t", .payload = payload}).get());
    ASSERT_EQ(must(other.receive(kPatience).get()).size(), 1U);
  }
  stopped->signal(SIGCONT);
  EXPECT_EQ(stopped->wait(), 1);
  EXPECT_THAT(stopped->err(), HasSubstr("max-subscription-bytes"));
}

TEST_F(Subscribing, AMessageLargerThanAnAnswerAndTheLimitArrivesWhole) {
  Subscription live = must(client.subscribe({.filters = {"t"}}));
  std::string payload;
  while (payload.size() < (3U << 20U)) payload += std::to_string(payload.size());
  must(client.publish({.topic = "t", .payload = payload}).get());
  const std::vector<Message> arrived = must(live.receive(kPatience).get());
  ASSERT_EQ(arrived.size(), 1U);
  EXPECT_TRUE(arrived.front().payload == payload);
}

using Subscribers = MessagingOnThreeNodes;

TEST_F(Subscribers, EachOnAnyNodeGetsEveryMessageInItsPublishersOrder) {
  constexpr std::size_t kPerNode = 1000;
  cluster.ok({"stream", "create", "log", "--bind", "t/1"});
  std::vector<std::unique_ptr<Child>> listeners;
  for (const std::size_t node : {1, 2, 3}) {
    listeners.push_back(
        subscriber(Words{"t/#", "--json", "--count", std::to_string(3 * kPerNode)} + only(node)));
  }
  for (const std::size_t node : {1, 2, 3}) {
    cluster.ok(Words{"publish", "t/" + std::to_string(node), "--lines"} + only(node),
               numbered_lines(kPerNode));
  }
  for (const auto& listener : listeners) {
    ASSERT_EQ(listener->wait(), 0) << listener->err();
    std::map<std::string, std::string> by_topic;
    for (const json& message : objects(listener->out())) {
      by_topic[message["topic"]] += message["payload"].get<std::string>() + '\n';
    }
    for (const auto& [topic, lines] : by_topic)
      EXPECT_TRUE(lines == numbered_lines(kPerNode)) << topic;
  }
}

TEST_F(Subscribers, AGroupAcrossNodesSharesEachMessageOnce) {
  constexpr std::size_t kMessages = 900;
  std::vector<std::unique_ptr<Child>> members;
  for (const std::size_t node : {1, 2, 3}) {
    members.push_back(subscriber(Words{"t", "--share", "group"} + only(node)));
  }
  const auto alone = subscriber({"t", "--share", "other", "--count", std::to_string(kMessages)});
  for (const std::size_t node : {1, 2, 3}) {
    cluster.ok(Words{"publish", "t", "--lines"} + only(node),
               numbered_lines(kMessages / 3, (node - 1) * kMessages / 3));
  }
  EXPECT_EQ(alone->wait(), 0);
  const auto received = [&] {
    return lines_of(members[0]->out() + members[1]->out() + members[2]->out());
  };
  ASSERT_TRUE(eventually([&] { return received().size() >= kMessages; }));
  for (const auto& member : members) {
    member->signal(SIGTERM);
    EXPECT_EQ(member->wait(), 0);
    EXPECT_NE(member->out(), "");
  }
  Words all = received();
  std::ranges::sort(all, {}, [](const std::string& line) { return std::stoi(line); });
  EXPECT_TRUE(all == lines_of(numbered_lines(kMessages)));
}

TEST_F(Subscribers, DoNotWaitForAStreamThatIsOutOfReach) {
  cluster.ok({"stream", "create", "log", "--bind", "t", "--replicas", "1"});
  cluster.ok({"handoff", "log", "0", "--to", "3"});
  const auto listener = subscriber(Words{"t", "--count", "1"} + only(1));
  cluster.stop({3}, SIGKILL);
  const auto publisher = cluster.spawn({"publish", "t", "live", "--timeout", "10m"});
  EXPECT_EQ(listener->wait(), 0);
  EXPECT_EQ(listener->out(), "live\n");
}

TEST_F(Subscribers, OneWhoseNodeDiesSubscribesAgainAndSaysSo) {
  const auto listener = subscriber(Words{"t", "--count", "1"} + only(2));
  cluster.stop({2}, SIGKILL);
  listener->await("subscribing again");
  ASSERT_TRUE(eventually([&] { return listener->err().ends_with("subscribed to t\n"); }));
  EXPECT_THAT(listener->err(), HasSubstr("node 2 has not confirmed"));
  cluster.ok({"publish", "t", "after"});
  EXPECT_EQ(listener->wait(), 0);
  EXPECT_EQ(listener->out(), "after\n");
}

}  // namespace
}  // namespace weir::test
