#include <csignal>

#include "tests/process/messaging.h"
#include "tests/process/publisher.h"

namespace weir::test {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

using Routing = Messaging;

TEST_F(Routing, StreamsQueuesAndSubscriptionsMatchTopicsAlike) {
  const Words topics{"sport", "sport/", "sport/x", "Sport", "sport/x/y", "foo", "foo/bar", "a//c",
                     "a/b/c", "a/",     "a/b",     "a//b",  "/",         "/a",  "t/时间",  "[a,b]"};
  const std::vector<std::pair<Words, Words>> matches{
      {{"sport/#"}, {"sport", "sport/", "sport/x", "sport/x/y"}},
      {{"sport/+"}, {"sport/", "sport/x"}},
      {{"foo/+/#"}, {"foo/bar"}},
      {{"a/+/c"}, {"a//c", "a/b/c"}},
      {{"a/+"}, {"a/", "a/b"}},
      {{"a/b"}, {"a/b"}},
      {{"+"}, {"sport", "Sport", "foo", "[a,b]"}},
      {{"[a,b]"}, {"[a,b]"}},
      {{"/+"}, {"/", "/a"}},
      {{"t/时间"}, {"t/时间"}},
      {{"#", "+/#", "sport/#", "sport"}, topics}};
  std::vector<std::unique_ptr<Child>> listeners;
  for (const auto& [filters, expected] : matches) {
    const std::string name = std::to_string(listeners.size());
    must(client.create_stream({.name = "s" + name, .bindings = filters}));
    must(client.create_queue({.name = "q" + name, .bindings = filters}));
    listeners.push_back(subscriber(filters + Words{"the/very/last/one"}));
  }
  for (const std::string& topic : topics) {
    ASSERT_TRUE(must(client.publish({.topic = topic, .payload = topic}).get()).stored());
  }
  for (std::size_t i = 0; i < matches.size(); ++i) {
    SCOPED_TRACE(matches[i].first.front());
    const std::string name = std::to_string(i);
    EXPECT_EQ(lines_of(cluster.ok({"read", "s" + name})), matches[i].second);
    EXPECT_EQ(lines_of(cluster.ok({"take", "q" + name, "--follow", "--wait", "0"})),
              matches[i].second);
  }
  must(client.publish({.topic = "the/very/last/one", .payload = "end"}).get());
  for (std::size_t i = 0; i < matches.size(); ++i) {
    listeners[i]->await("end\n");
    EXPECT_EQ(lines_of(listeners[i]->out()), matches[i].second + Words{"end"});
  }
}

TEST_F(Routing, OnlyAFilterThatSpellsOutTheDollarMatchesTheBrokersTopics) {
  cluster.ok({"stream", "create", "both", "--bind", "#", "--bind", "$dead/#", "--bind", "$dead/+"});
  cluster.ok({"stream", "create", "wild", "--bind", "+/#"});
  cluster.ok({"queue", "create", "both-q", "--bind", "#", "--bind", "$dead/#"});
  cluster.ok({"queue", "create", "wild-q", "--bind", "+/#"});
  const auto wild = subscriber({"+/#", "--count", "2"});
  create_queue("jobs", {"--max-deliveries", "1"});
  cluster.ok({"publish", "jobs", "x"});
  cluster.ok({"take", "jobs", "--no-ack"});
  await_counts("jobs", {.dead_lettered = 1});
  cluster.ok({"publish", "t", "end"});

  EXPECT_EQ(cluster.ok({"read", "both"}), "x\nx\nend\n");
  EXPECT_EQ(cluster.ok({"queue", "peek", "both-q"}), "x\nx\nend\n");
  EXPECT_EQ(cluster.ok({"read", "wild"}), "x\nend\n");
  EXPECT_EQ(cluster.ok({"queue", "peek", "wild-q"}), "x\nend\n");
  EXPECT_EQ(finish(*wild).out, "x\nend\n");
}

TEST_F(Routing, ATopicArrivesUnchangedAndItsLengthCountsBytes) {
  cluster.ok({"queue", "create", "jobs", "--bind", "t/+"});
  const auto listener = subscriber({"t/+", "--json", "--count", "1"});
  std::string longest = "t/x";
  while (longest.size() < 65'535) longest += "时";
  for (const std::string& bad :
       Words{longest + "x", "t/\xe6\x97", "t/\xc0\xaf", "t/\xed\xa0\x80"}) {
    expect_refusal(cluster.run({"publish", bad, "x"}), 1, "topic");
  }
  cluster.ok({"publish", longest, "x"});
  EXPECT_TRUE(ask({"take", "jobs"})["topic"] == longest);
  EXPECT_TRUE(json::parse(finish(*listener).out)["topic"] == longest);
}

TEST_F(Routing, NamespacesKeepTheirOwnQueuesDeadLettersAndGroups) {
  const Words variable{"WEIR_NAMESPACE=other"};
  const Words flag{"--namespace", "other"};
  cluster.ok({"stream", "create", "dead", "--bind", "$dead/#"});
  create_queue("jobs");
  create_queue("jobs", flag + Words{"--max-deliveries", "1"});
  const auto ours = subscriber({"jobs", "--share", "g", "--count", "1"});
  const auto theirs = subscriber({"jobs", "--share", "g", "--count", "1"}, variable);
  EXPECT_EQ(cluster.spawn({"publish", "jobs", "theirs"}, variable)->wait(), 0);
  cluster.ok({"publish", "jobs", "ours"});
  EXPECT_EQ(finish(*ours).out, "ours\n");
  EXPECT_EQ(finish(*theirs).out, "theirs\n");

  EXPECT_EQ(finish(*cluster.spawn({"take", "jobs", "--no-ack"}, variable)).out, "theirs\n");
  EXPECT_EQ(ask(Words{"queue", "info", "jobs"} + flag)["counts"]["parked"], 1);
  expect_refusal(cluster.run(Words{"bind", "dead", "x"} + flag), 1, "dead");
  EXPECT_EQ(ask(Words{"queue", "purge", "jobs"} + flag)["purged"], 1);
  cluster.ok(Words{"queue", "delete", "jobs"} + flag);
  EXPECT_EQ(cluster.ok({"take", "jobs"}), "ours\n");
  EXPECT_EQ(cluster.ok({"read", "dead"}), "");
}

using Rebinding = MessagingOnThreeNodes;

TEST_F(Rebinding, EveryNodeRoutesByAChangeOnceItHasReturned) {
  create_queue("jobs");
  // These clients keep what they have learnt of the bindings from one publish to the next.
  std::vector<Client> producers;
  for (const std::size_t node : {1, 2, 3}) {
    producers.push_back(connect({.servers = {cluster.port(node).address()}}));
  }
  const auto expect_copies = [&](const Words& change, std::size_t copies) {
    EXPECT_EQ(ask(change)["behind"], json::array());
    for (Client& producer : producers) {
      EXPECT_EQ(must(producer.publish({.topic = "t"}).get()).copies.size(), copies) << change[0];
    }
  };
  expect_copies({"unbind", "jobs", "jobs"}, 0);
  expect_copies({"bind", "jobs", "t"}, 1);
  expect_copies({"bind", "jobs", "t"}, 1);
  expect_copies({"unbind", "jobs", "t"}, 0);
  expect_copies({"queue", "update", "jobs", "--bind", "+", "--bind", "#"}, 1);
  expect_copies({"queue", "update", "jobs", "--bind", "u"}, 0);
  await_counts("jobs", {.ready = 9});
}

TEST_F(Rebinding, ANodeThatIsBehindIsNamed) {
  create_queue("jobs");
  cluster.stop({3}, SIGKILL);
  const Finished bound = cluster.run({"bind", "jobs", "t", "--json"});
  EXPECT_EQ(bound.status, 0) << bound;
  EXPECT_EQ(json::parse(bound.out)["behind"], json::array({3}));
  EXPECT_THAT(bound.err, HasSubstr("node 3 has not confirmed"));
}

TEST_F(Rebinding, ChangesToOtherDestinationsLeaveABusyStreamWhole) {
  cluster.ok({"stream", "create", "numbers", "--bind", "n", "--partitions", "2"});
  Publisher publisher(cluster.client_options());
  // What "tap" got since the last call: some messages, none twice, in order, all of them newer.
  int newest = -1;
  const auto expect_tapped = [&] {
    const Words tapped = lines_of(cluster.ok({"take", "tap", "--follow", "--wait", "0"}));
    EXPECT_FALSE(tapped.empty());
    for (const std::string& number : tapped) {
      ASSERT_GT(std::stoi(number), newest);
      newest = std::stoi(number);
    }
  };
  for (int round = 0; round < 2; ++round) {
    create_queue("tap");
    await_counts("tap", {});
    for (const Words& change : {Words{"bind", "tap", "n"},
                                {"queue", "update", "tap", "--bind", "n"},
                                {"stream", "update", "numbers", "--retention", "7d"}}) {
      cluster.ok(change);
      publisher.await_progress();
    }
    cluster.ok({"unbind", "tap", "n"});
    publisher.await_progress();
    expect_tapped();
    cluster.ok({"bind", "tap", "#"});
    publisher.await_progress();
    cluster.ok({"queue", "delete", "tap"});
  }
  expect_stored(client, publisher.finish());
}

TEST_F(Rebinding, ANameThatIsMadeAgainIsANewDestination) {
  create_queue("jobs");
  only_copy(client.publish({.topic = "jobs", .payload = "old", .id = "1"}).get());
  Worker worker = must(client.worker({.queue = "jobs"}));
  const Delivery old = must(worker.take().get()).at(0);
  cluster.ok({"queue", "delete", "jobs"});
  create_queue("jobs");

  const Copy copy = only_copy(client.publish({.topic = "jobs", .payload = "new", .id = "1"}).get());
  EXPECT_EQ(std::get<Stored>(copy.outcome).offset, Offset(0));
  Worker successor = must(client.worker({.queue = "jobs"}));
  EXPECT_EQ(must(successor.take().get()).at(0).message.payload, "new");
  // The old delivery has the same offset and count as the new one.
  EXPECT_FALSE(worker.ack(old).get());
  await_counts("jobs", {.leased = 1});
}

}  // namespace
}  // namespace weir::test
