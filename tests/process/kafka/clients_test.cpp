// Other people's Kafka clients produce and consume, against real nodes.

#include <csignal>

#include "tests/process/kafka/fixture.h"

namespace weir::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST_F(KafkaClients, KcatProducesAndConsumesInAGroup) {
  start(3);
  const Words member = kcat(
      {"-G", "crew", "-X", "auto.offset.reset=earliest", "-e", "-Z", "-f", "%o %k %s %h\n", "log"});
  printed(kcat({"-P", "-t", "log", "-K", ":", "-Z", "-H", "from=kcat", "-z", "lz4"}), "a:1\nb:\n");
  EXPECT_THAT(printed(member), ElementsAre("0 a 1 from=kcat", "1 b NULL from=kcat"));
  cluster->ok({"publish", "log/native", "2"});
  EXPECT_THAT(printed(member), ElementsAre("2 NULL 2 "));
}

TEST_F(KafkaClients, ConfluentsMembersShareATopicInEveryCompression) {
  start(3);
  EXPECT_THAT(printed(script("confluent_records.py") + Words{"group"}),
              ElementsAre("INVALID_CONFIG", "shares 100 100 True", "heir 200 201 202 203"));
}

TEST_F(KafkaClients, KafkaPythonWorksInTodaysVersionsAndInOldOnes) {
  start(3);
  for (int next = 0; const Words& release : {Words(), Words{"0.10"}, Words{"0.9"}}) {
    const auto at = [&next](const std::string& rest) { return std::to_string(next++) + rest; };
    EXPECT_EQ(
        printed(script("python_releases.py") + release),
        (Words{at(" b'' b'gzip'"), at(" b'k' None"), at(" b'' b'snappy'"), at(" b'k' None")}));
  }
}

TEST_F(KafkaClients, KafkaJsAdministersProducesAndResumes) {
  start(3);
  EXPECT_THAT(printed(script("kafkajs_records.js")),
              ElementsAre("0 0 k v js 1234", "0 1 null v js 1234", "1 0 k v js 1234",
                          "1 1 null v js 1234", "crew"));
}

TEST_F(KafkaClients, AnIdempotentProducerLosesAndRepeatsNothingThroughAKillAndAHandoff) {
  start(3);
  Client client = connect(cluster->client_options());
  const auto await_more = [&client] {
    const auto end = [&client] { return must(client.offsets("log", 0)).next; };
    ASSERT_TRUE(eventually([&end, before = end()] { return end() > before + 1000; }));
  };
  Child producer(script("confluent_records.py") + Words{"steady"});
  await_more();
  const std::string described = outcome(kcat({"-L", "-t", "log"})).out;
  const std::size_t leader = std::stoul(described.substr(described.find("leader ") + 7));
  cluster->stop({leader}, SIGKILL);
  await_more();
  restart(leader);
  // Only to the node that was away, so that the producer has to follow.
  must(client.await_handoff(must(client.begin_handoff("log", 0, {NodeId(leader)}))).get());
  await_more();
  const Finished finished = finish(producer);
  ASSERT_EQ(finished.status, 0) << finished;
  Words sent(std::stoul(finished.out));
  for (std::size_t number = 0; number < sent.size(); ++number)
    sent[number] = std::to_string(number);
  EXPECT_EQ(logged(), sent);
}

TEST_F(KafkaClients, AnIdempotentProducerGoesOnWhenItsTopicIsMadeAgain) {
  start(3);
  EXPECT_THAT(printed(script("kafkajs_deletion.js") + Words{"topic"}), ElementsAre("0 d", "1 e"));
}

TEST_F(KafkaClients, WhatWasProducedAsGzipIsFetchedAboutAsSmall) {
  start(1);
  const Words sizes = printed(script("confluent_records.py") + Words{"gzip"});
  ASSERT_EQ(sizes.size(), 3U);
  const std::size_t produced = std::stoul(sizes[1]);
  EXPECT_LT(10 * produced, std::stoul(sizes[0]));
  EXPECT_LT(std::stoul(sizes[2]), produced * 3 / 2);
}

TEST_F(KafkaClients, OfTwoMembersWithOneInstanceIdTheFirstIsFenced) {
  start(3);
  EXPECT_THAT(printed(script("confluent_twins.py")),
              ElementsAre(HasSubstr("fenced"), "second: log"));
}

TEST_F(KafkaClients, MqttAndKafkaReadEachOther) {
  start(3);
  const Words where{"-h", "127.0.0.1", "-p", std::to_string(mqtt.number()), "-q", "1"};
  printed(Words{"/usr/bin/mosquitto_pub", "-t", "log/device", "-m", "from mqtt"} + where);
  EXPECT_THAT(printed(kcat({"-C", "-t", "log", "-e"})), ElementsAre("from mqtt"));
  cluster->ok({"stream", "create", "rooms.hall", "--bind", "rooms/hall"});
  Child subscriber(Words{"/usr/bin/stdbuf", "-oL", "/usr/bin/mosquitto_sub", "-t", "rooms/+", "-v",
                         "-d", "-C", "1"} +
                   where);
  subscriber.await("Subscribed");
  printed(kcat({"-P", "-t", "rooms.hall"}), "from kafka\n");
  EXPECT_THAT(finish(subscriber).out, HasSubstr("rooms/hall from kafka"));
}

TEST_F(KafkaClients, PositionsComeBackFromABackup) {
  start(1);
  const Words member = kcat({"-G", "crew", "-X", "auto.offset.reset=earliest", "-e", "log"});
  cluster->ok({"publish", "log", "before"});
  EXPECT_THAT(printed(member), ElementsAre("before"));
  const Scratch backup;
  cluster->ok({"backup", backup / "copy"});
  EXPECT_EQ(cluster->stop({1}, SIGTERM), 0);
  std::filesystem::remove_all(cluster->data(1));
  printed(weir_command({"restore", backup / "copy", "--data", cluster->data(1)}));
  restart(1);
  cluster->ok({"publish", "log", "after"});
  EXPECT_THAT(printed(member), ElementsAre("after"));
}

TEST_F(KafkaClients, ItsFlagsAreChecked) {
  expect_refusal(outcome(weir_command({"serve", "--check", "--kafka", "0.0.0.0:9092"})), 2,
                 "0.0.0.0:9092 is not a loopback address");
  expect_refusal(outcome(weir_command({"serve", "--check", "--kafka-advertise", "127.0.0.1:9092"})),
                 2, "--kafka-advertise needs --kafka");
}

}  // namespace
}  // namespace weir::test
