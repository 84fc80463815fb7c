// The Kafka clients that only `tools/setup kafka` installs. `tools/test --full` runs these tests.

#include "tests/process/kafka/fixture.h"

namespace weir::test {
namespace {

using ::testing::ElementsAre;

TEST_F(KafkaClients, NewConfluentKafkaMakesTheTour) {
  start(3);
  expect_tours(script("confluent_tour.py", "kafka-python"));
}

TEST_F(KafkaClients, NewKafkaPythonMakesTheTour) {
  start(3);
  expect_tours(script("python_tour.py", "kafka-python"));
}

TEST_F(KafkaClients, AiokafkaMakesTheTour) {
  start(3);
  expect_tours(script("aiokafka_tour.py", "aiokafka"));
}

TEST_F(KafkaClients, PlatformaticMakesTheTour) {
  start(3);
  expect_tours(script("platformatic_tour.js", "nodejs"));
}

TEST_F(KafkaClients, SaramaMakesTheTourAsForKafka28) {
  start(3);
  expect_tours({built_program("sarama-tour"), "2.8.0", brokers});
}

TEST_F(KafkaClients, SaramaMakesTheTourAsForKafka36) {
  start(3);
  expect_tours({built_program("sarama-tour"), "3.6.0", brokers});
}

TEST_F(KafkaClients, NewLibrdkafkaLogsInByScram) {
  start(1);
  expect_scram(script("confluent_login.py", "kafka-python"));
}

TEST_F(KafkaClients, NewKafkaPythonLogsInByScram) {
  start(1);
  expect_scram(script("python_login.py", "kafka-python"));
}

TEST_F(KafkaClients, NewLibrdkafkaIsFencedByItsTwin) {
  start(3);
  EXPECT_THAT(printed(script("confluent_twins.py", "kafka-python")),
              ElementsAre(::testing::HasSubstr("fenced"), "second: log"));
}

TEST_F(KafkaClients, SettingsAreChangedOneByOne) {
  start(3);
  printed(script("confluent_admin.py", "kafka-python") + Words{"increments"});
}

TEST_F(KafkaClients, PlatformaticDeletesRecordsAndAPosition) {
  start(3);
  cluster->ok({"publish", "log", "--lines"}, "a\nb\nc\n");
  cluster->ok({"stream", "update", "log", "--partitions", "2"});
  EXPECT_THAT(printed(script("platformatic_admin.js", "nodejs")),
              ElementsAre("from 2", "positions 0:3 1:0", "positions 1:0", "held by 1 2 3"));
  EXPECT_THAT(logged(), ElementsAre("c"));
}

}  // namespace
}  // namespace weir::test
