// Other people's Kafka clients make, change and trim topics.

#include "tests/process/kafka/fixture.h"

namespace weir::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST_F(KafkaClients, ATopicIsMadeByProducingToIt) {
  start(1);
  printed(kcat({"-P", "-t", "orders.eu"}), "from kafka\n");
  cluster->ok({"publish", "orders/eu", "native"});
  EXPECT_EQ(cluster->ok({"read", "orders.eu"}), "from kafka\nnative\n");
}

TEST_F(KafkaClients, NoTopicIsMadeIfThatIsTurnedOff) {
  start(1, {"--kafka-auto-create=false"});
  const Words produce = kcat({"-P", "-t", "orders", "-X", "topic.metadata.propagation.max.ms=100"});
  expect_refusal(outcome(produce, "lost\n"), 1, "Unknown topic or partition");
  EXPECT_THAT(cluster->ok({"stream", "list"}), ::testing::Not(HasSubstr("orders")));
}

TEST_F(KafkaClients, ATopicsSettingsAreDescribedAndReplaced) {
  start(3);
  EXPECT_THAT(printed(script("confluent_admin.py") + Words{"settings"}),
              ElementsAre("INVALID_CONFIG"));
  EXPECT_THAT(cluster->ok({"stream", "info", "work"}), HasSubstr("2h"));
}

TEST_F(KafkaClients, PartitionsAreAddedAndNeverRemoved) {
  start(3);
  EXPECT_THAT(printed(script("confluent_admin.py") + Words{"partitions"}),
              ElementsAre("INVALID_PARTITIONS"));
  EXPECT_EQ(cluster->ok({"read", "log", "--partition", "2"}), "added\n");
}

TEST_F(KafkaClients, RecordsAndAGroupAreDeleted) {
  start(3);
  EXPECT_THAT(printed(script("kafkajs_deletion.js") + Words{"records"}),
              ElementsAre("from 2 to 3", "2 c", "position 3", "position -1"));
  EXPECT_EQ(cluster->ok({"read", "js"}), "c\n");
}

}  // namespace
}  // namespace weir::test
