// What an operator sees of Kafka's clients.

#include "tests/process/kafka/fixture.h"
#include "tests/process/monitored.h"

namespace weir::test {
namespace {

TEST_F(KafkaClients, ConnectionsAndRequestsAreCounted) {
  start(1, kMonitored);
  printed(kcat({"-P", "-t", "log"}), "a\n");
  EXPECT_EQ(metric(*cluster, 1, R"(weir_kafka_requests_total{request="Produce",error="0"})"), 1);
  await_metric(*cluster, 1, "weir_kafka_connections", 0);
  EXPECT_EQ(metric(*cluster, 1, "weir_kafka_dropped_connections_total"), 0);

  const real::Descriptor connection = ports[0].dial();
  await_metric(*cluster, 1, "weir_kafka_connections", 1);
  send_all(connection, "GET / HTTP/1.1\r\n\r\n");
  await_metric(*cluster, 1, "weir_kafka_dropped_connections_total", 1);
  await_metric(*cluster, 1, "weir_kafka_connections", 0);
}

TEST_F(KafkaClients, TheLowestLiveNodeReportsAGroupsLag) {
  const std::string lag =
      R"(weir_kafka_group_lag_messages{namespace="default",group="crew",topic="log"})";
  start(3, kMonitored);
  cluster->ok({"publish", "log", "read"});
  printed(kcat({"-G", "crew", "-X", "auto.offset.reset=earliest", "-e", "log"}));
  cluster->ok({"publish", "log", "--lines"}, "a\nb\n");
  await_metric(*cluster, 1, lag, 2);
  EXPECT_FALSE(metrics(*cluster, 2).contains(lag));

  kill_first_node();
  cluster->ok({"publish", "log", "c"});
  await_metric(*cluster, 2, lag, 3);
  EXPECT_FALSE(metrics(*cluster, 3).contains(lag));
}

}  // namespace
}  // namespace weir::test
