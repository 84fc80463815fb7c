#include "tests/sim/history.h"

namespace weir::sim {
namespace {

using testing::HasSubstr;

/// Two streams, and a queue whose dead letters go to the second. The backup is sound and empty.
class BackupChecks : public HistoryTest {
 protected:
  BackupChecks() {
    configure({.options = {.name = "a", .bindings = {"a"}}});
    configure({.options = {.name = "b", .bindings = {"b", "$dead/jobs"}}});
    configure({.options = {.name = "jobs", .bindings = {"jobs"}},
               .queue = QueueRules{.max_deliveries = 1}});
    data.streams = {{stream("a"), {}}, {stream("b"), {}}};
    data.queues[jobs];
  }

  static PartitionName stream(const char* called) { return {{"default", called}}; }

  /// Is acknowledged at the first offset of the destination of this name.
  StoredMessage publish(const std::string& topic) {
    const Message message{topic, "to-" + topic};
    record(call::Publish{"default", message, {{Copy{topic, 0, Stored{}}}}});
    return {message, Offset(0), {}};
  }
  void begin_backup() { evidence.backup.began = {now, 5}; }
  std::string judged() {
    evidence.backup.ended = {now, 6};
    return verdict(check_backup);
  }

  const StreamName jobs{"default", "jobs"};
  RestoredData& data = evidence.backup.restored.emplace();
};

TEST_F(BackupChecks, ItHoldsWhatWasAcknowledgedBeforeItBegan) {
  const StoredMessage early = publish("a");
  begin_backup();
  publish("b");
  EXPECT_THAT(judged(), HasSubstr("lacks to-a, which was acknowledged before the backup began"));
  data.streams[stream("a")].messages = {early};
  EXPECT_EQ(judged(), "");
  data.streams.erase(stream("b"));
  EXPECT_THAT(judged(), HasSubstr("The backup lacks"));
}

TEST_F(BackupChecks, ItHoldsNoWriteWithoutThoseThatCameBefore) {
  begin_backup();
  const StoredMessage cause = publish("a");
  const StoredMessage effect = publish("b");
  EXPECT_EQ(judged(), "");
  data.streams[stream("b")].messages = {effect};
  EXPECT_THAT(judged(), HasSubstr("lacks to-a, which was acknowledged before the call of another"));
  data.streams[stream("a")].messages = {cause};
  EXPECT_EQ(judged(), "");
}

TEST_F(BackupChecks, AJobIsQueuedParkedDeadOrDone) {
  const StoredMessage job = publish("jobs");
  begin_backup();
  EXPECT_THAT(judged(), HasSubstr("has to-jobs neither in"));
  data.queues[jobs] = {.delivered = {job}};
  EXPECT_EQ(judged(), "");
  data.queues[jobs] = {.parked = 1};
  EXPECT_EQ(judged(), "");
  data.queues[jobs] = {};
  data.streams[stream("b")].messages = {{{"$dead/jobs", job.message.payload}, Offset(0), {}}};
  EXPECT_EQ(judged(), "");
  data.streams[stream("b")].messages.clear();
  const Handle worker(record(call::OpenWorker{jobs}).number);
  record(call::Settle{jobs, worker, Reply::ack, {job, 1}});
  EXPECT_EQ(judged(), "");
}

TEST_F(BackupChecks, APositionComesWithAllThatItsHandlerSent) {
  TrackingRecord& tracking = evidence.tracking;
  tracking.consumers["billing"];
  tracking.inputs[Feed::event] = {{Offset(0), "order"}};
  data.positions["billing"] = std::vector(kSegments, Offset(1));
  EXPECT_THAT(judged(), HasSubstr("has passed order, which was not handled"));
  tracking.handlings = {
      {HandlingId(1), "billing", 1, Offset(0), "order", "", {}, {}, {Sink::command}}};
  EXPECT_THAT(judged(), HasSubstr("whose command effect is missing"));
  data.effects = {{Sink::command, HandlingId(1)}};
  EXPECT_EQ(judged(), "");
}

TEST_F(BackupChecks, ItHoldsEachAcknowledgedCommandAndEvent) {
  const RegisterName target{"ledger", "k"};
  Receipt receipt;
  receipt.applied = true;
  record(call::Execute{{.target = target, .token = Token(7)}, receipt});
  evidence.tracking.submissions = {{.token = "sale", .completed = {}, .index = Offset(0)}};
  begin_backup();
  EXPECT_THAT(judged(), HasSubstr("lacks the write of 7"));
  data.trails[target] = {Token(7)};
  EXPECT_THAT(judged(), HasSubstr("lacks the event sale"));
  data.streams[stream("$event")].messages.emplace_back();
  EXPECT_EQ(judged(), "");
}

TEST_F(BackupChecks, ItHoldsEachCopyOfWhatTheFrontEndsAcknowledged) {
  evidence.backup.mqtt_tokens = {"heat"};
  evidence.kafka.sends = {{"p", 0, true, {0}, {}}};
  data.records = {{kKafkaTopic, {KafkaSight{}}}, {kKafkaCopies, {}}};
  begin_backup();
  EXPECT_THAT(judged(), HasSubstr("lacks the MQTT publish heat"));
  data.streams[stream(kDeviceStream)].messages = {{{"mqtt/a", "heat"}, Offset(0), {}}};
  EXPECT_THAT(judged(), HasSubstr("kafka-copies lacks Kafka's record 0"));
  data.records[kKafkaCopies] = {KafkaSight{}};
  EXPECT_EQ(judged(), "");
}

}  // namespace
}  // namespace weir::sim
