// The everyday work of Debian's Kafka clients and of KafkaJS, on three nodes and with one dead.

#include "tests/process/kafka/fixture.h"

namespace weir::test {
namespace {

using ::testing::ElementsAre;

TEST_F(KafkaClients, DebiansConfluentKafkaMakesTheTour) {
  start(3);
  expect_tours(script("confluent_tour.py"));
}

TEST_F(KafkaClients, DebiansKafkaPythonMakesTheTour) {
  start(3);
  expect_tours(script("python_tour.py"));
}

TEST_F(KafkaClients, KafkaJsMakesTheTour) {
  start(3);
  expect_tours(script("kafkajs_tour.js"));
}

// It has no admin client: it creates a topic by producing to it, and cannot list groups.
TEST_F(KafkaClients, KcatMakesAsMuchOfTheTourAsItCan) {
  start(3);
  const auto tour = [this](const std::string& name) {
    printed(kcat({"-P", "-t", name}), "0\n1\n");
    EXPECT_THAT(outcome(kcat({"-L"})).out,
                ::testing::ContainsRegex("topic \"" + name +
                                         "\" with 1 partitions:\n +partition 0, "
                                         "leader [1-3], replicas: [1-3],[1-3],[1-3],"));
    EXPECT_THAT(printed(kcat({"-G", name, "-X", "auto.offset.reset=earliest", "-e", name})),
                ElementsAre("0", "1"));
    printed(kcat({"-P", "-t", name}), "2\n3\n4\n");
    // The lag is from the group's position to the end.
    EXPECT_THAT(printed(kcat({"-C", "-t", name, "-X", "group.id=" + name, "-o", "stored", "-c", "1",
                              "-f", "%o\n"})),
                ElementsAre("2"));
    EXPECT_THAT(printed(kcat({"-Q", "-t", name + ":0:-1"})), ElementsAre(name + " [0] offset 5"));
  };
  tour("three");
  kill_first_node();
  tour("two");
}

TEST_F(KafkaClients, ATopicWithAReplicationFactorOfTwoOutlastsANode) {
  start(3);
  printed(script("confluent_admin.py") + Words{"pair"});
  const auto produce = [this](const std::string& line) {
    for (const char* partition : {"0", "1", "2"})
      printed(kcat({"-P", "-t", "pair", "-p", partition}), line);
  };
  produce("before\n");
  kill_first_node();
  produce("after\n");
  EXPECT_THAT(printed(kcat({"-C", "-t", "pair", "-e", "-f", "%p %s\n"})),
              ::testing::UnorderedElementsAre("0 before", "1 before", "2 before", "0 after",
                                              "1 after", "2 after"));
}

}  // namespace
}  // namespace weir::test
