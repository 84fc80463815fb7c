// Queues of several partitions or with ordered keys, and the redrive of dead letters.

#include <csignal>
#include <map>

#include "tests/process/messaging.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::UnorderedElementsAreArray;

Words payloads(const std::vector<Delivery>& deliveries) {
  Words all;
  for (const Delivery& each : deliveries) all.push_back(each.message.payload.value());
  return all;
}

TEST_F(Messaging, AWorkerDrainsEveryPartitionOfAQueue) {
  create_queue("q", {"--partitions", "4"});
  for (std::size_t number = 0; number < 40; ++number) {
    const std::string text = std::to_string(number);
    must(client.publish({"q", text, text}).get());
  }
  EXPECT_EQ(ask({"queue", "info", "q"})["partitions"].size(), 4U);
  EXPECT_EQ(lines_of(cluster.ok({"queue", "peek", "q", "--count", "40"})).size(), 40U);
  EXPECT_THAT(lines_of(cluster.ok({"take", "q", "--follow", "--wait", "0"})),
              UnorderedElementsAreArray(lines_of(numbered_lines(40))));
  await_counts("q", {.acknowledged = 40});
}

TEST_F(Messaging, AKeysMessageWaitsForTheOneBeforeItThoughTheNodeRestarts) {
  create_queue("q", {"--ordered"});
  for (const char* text : {"a1", "a2", "b1", "b2"})
    must(client.publish({"q", text, std::string(1, text[0])}).get());
  EXPECT_EQ(cluster.ok({"queue", "peek", "q", "--count", "3"}), "a1\na2\nb1\n");
  Worker worker = must(client.worker({"q", 10}));
  const std::vector<Delivery> first = must(worker.take(10).get());
  ASSERT_THAT(payloads(first), ElementsAre("a1", "b1"));
  ASSERT_TRUE(worker.ack(first[1]).get());
  cluster.stop({1}, SIGKILL);
  cluster.start(1);
  EXPECT_EQ(cluster.ok({"take", "q"}), "b2\n");
  ASSERT_TRUE(worker.nack(first[0]).get());
  EXPECT_EQ(cluster.ok({"take", "q", "--follow", "--wait", "0"}), "a1\na2\n");
}

TEST_F(MessagingOnThreeNodes, WorkersKeepEachKeysOrderThroughANodesDeath) {
  constexpr int kKeys = 20;
  constexpr int kEach = 50;
  create_queue("q", {"--partitions", "3", "--ordered", "--ack-timeout", "3s"});
  std::vector<Future<Result<Acknowledgement>>> sent;
  for (int number = 0; number < kKeys * kEach; ++number) {
    sent.push_back(
        client.publish({"q", std::to_string(number / kKeys), std::to_string(number % kKeys)}));
  }
  for (auto& each : sent) must(each.get());
  std::vector<Worker> workers;
  for (int left = 3; left > 0; --left) workers.push_back(must(client.worker({"q", 4})));

  std::map<std::string, int> next;
  int done = 0;
  ASSERT_TRUE(eventually([&] {
    for (Worker& worker : workers) {
      for (const Delivery& each : worker.take(4, 10ms).get().value_or(std::vector<Delivery>())) {
        const int number = std::stoi(each.message.payload.value());
        int& wanted = next[each.message.key.value()];
        // A message whose acknowledgement was lost comes again, before the next of its key.
        EXPECT_TRUE(number == wanted || number == wanted - 1) << number << " for " << wanted;
        static_cast<void>(worker.ack(each));
        if (number != wanted) continue;
        ++wanted;
        if (++done == kKeys * kEach / 3) cluster.stop({leader_of("q")}, SIGKILL);
      }
    }
    return done == kKeys * kEach;
  }));
}

TEST_F(MessagingOnThreeNodes, APartitionThatIsDownKeepsNoWorkerFromTheOthers) {
  create_queue("q", {"--partitions", "2"});
  cluster.ok({"handoff", "q", "0", "--to", "1"});
  cluster.ok({"handoff", "q", "1", "--to", "3"});
  for (int left = 5, key = 0; left > 0; ++key) {
    if (only_copy(client.publish({"q", "job", std::to_string(key)}).get()).partition == 0) --left;
  }
  Worker worker = must(client.worker({"q"}));
  cluster.stop({3}, SIGKILL);
  for (int left = 5; left > 0; --left)
    ASSERT_TRUE(worker.ack(must(worker.take(1).get()).at(0)).get());
  cluster.start(3);
}

class Redriving : public Messaging {
 protected:
  /// Makes the queue, and two dead letters.
  void let_two_die() {
    create_queue("q", {"--max-deliveries", "1"});
    for (const char* job : {"a", "b"}) cluster.ok({"publish", "q", job, "--id", job});
    EXPECT_EQ(cluster.run({"take", "q", "--count", "2", "--exec", "false"}).status, 1);
  }
  void expect_both_back_once() {
    std::uint64_t count = 0;
    ASSERT_TRUE(eventually([&] {
      return (count += ask({"queue", "redrive", "q"})["redriven"].get<std::uint64_t>()) >= 2;
    }));
    EXPECT_EQ(ask({"queue", "redrive", "q"})["redriven"], 0);
    EXPECT_EQ(must(client.peek("q", 1)).at(0).message.id, "a");
    EXPECT_EQ(cluster.ok({"take", "q", "--follow", "--wait", "0"}), "a\nb\n");
  }
};

TEST_F(Redriving, ParkedLettersAreShownAndComeBack) {
  let_two_die();
  await_counts("q", {.parked = 2});
  EXPECT_EQ(cluster.ok({"queue", "peek", "q"}), "parked: a\nparked: b\n");
  expect_both_back_once();
}

TEST_F(Redriving, LettersComeBackFromAStream) {
  cluster.ok({"stream", "create", "dead", "--bind", "$dead/#"});
  cluster.ok({"stream", "create", "copies", "--bind", "q"});
  let_two_die();
  expect_both_back_once();
  EXPECT_EQ(cluster.ok({"read", "copies"}), "a\nb\n");
}

TEST_F(Redriving, LettersComeBackFromAQueueWhichKeepsThoseOfOthers) {
  cluster.ok({"queue", "create", "dead", "--bind", "$dead/#"});
  create_queue("other", {"--max-deliveries", "1"});
  publish_lines("other", "c\n");
  EXPECT_EQ(cluster.run({"take", "other", "--exec", "false"}).status, 1);
  let_two_die();
  expect_both_back_once();
  EXPECT_EQ(cluster.ok({"take", "dead", "--follow", "--wait", "0"}), "c\n");
}

}  // namespace
}  // namespace weir::test
