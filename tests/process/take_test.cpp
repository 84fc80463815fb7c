#include <csignal>

#include "tests/process/messaging.h"

namespace weir::test {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

class Taking : public Messaging {
 protected:
  Taking() { create_queue("jobs", {"--ack-timeout", "1h"}); }

  /// Takes the next messages, and gives each as PAYLOAD:DELIVERIES.
  [[nodiscard]] Words take_counted(int count) const {
    Words taken;
    for (const json& job :
         objects(cluster.ok({"take", "jobs", "--json", "--count", std::to_string(count)}))) {
      taken.push_back(job["payload"].get<std::string>() + ":" + job["deliveries"].dump());
    }
    return taken;
  }
};

TEST_F(Taking, WaitsForOneMessageAndPrintsAllItsFields) {
  const auto taker = cluster.spawn({"take", "jobs", "--json"});
  cluster.ok({"publish", "jobs", "hello", "--key", "k", "--id", "i", "--header", "a=1"});
  ASSERT_EQ(taker->wait(), 0) << taker->err();
  json message = json::parse(taker->out());
  EXPECT_EQ(message.erase("timestamp"), 1U);
  EXPECT_EQ(message, json::parse(R"({
    "topic": "jobs", "payload": "hello", "key": "k", "id": "i", "partition": 0, "offset": 0,
    "headers": [{"name": "a", "value": "1"}], "deliveries": 1})"));
  EXPECT_EQ(must(client.queue_counts("jobs")), QueueCounts{.acknowledged = 1});
}

TEST_F(Taking, LeasesNoMoreThanItWasAskedFor) {
  publish_lines("jobs", numbered_lines(7));
  EXPECT_EQ(cluster.ok({"take", "jobs", "--count", "0"}), "");
  EXPECT_EQ(cluster.ok({"take", "jobs", "--count", "3", "--prefetch", "4"}), "0\n1\n2\n");
  EXPECT_EQ(cluster.ok({"take", "jobs", "--count", "2", "--prefetch", "1"}), "3\n4\n");
  EXPECT_EQ(take_counted(2), (Words{"5:1", "6:1"}));
}

TEST_F(Taking, AWaitThatEndsFailsACountButNotAFollower) {
  expect_refusal(cluster.run({"take", "jobs", "--wait", "0"}), 1, "'jobs' had no message ready");
  expect_refusal(cluster.run({"take", "jobs", "--timeout", "1s"}), 1, "no message for 1s");
  publish_lines("jobs", "a\nb\n");
  const Finished partly = cluster.run({"take", "jobs", "--count", "3", "--wait", "100ms"});
  EXPECT_EQ(partly.status, 1);
  EXPECT_EQ(partly.out, "a\nb\n");
  EXPECT_THAT(partly.err, HasSubstr("2 of the 3"));
  publish_lines("jobs", numbered_lines(2500));
  EXPECT_TRUE(cluster.ok({"take", "jobs", "--follow", "--wait", "0"}) == numbered_lines(2500));
  EXPECT_EQ(must(client.queue_counts("jobs")), QueueCounts{.acknowledged = 2502});
}

TEST_F(Taking, WhatAWorkerLeftUnacknowledgedComesBackInOrderWithRaisedCounts) {
  publish_lines("jobs", "1\n2\n3\n4\n");
  EXPECT_EQ(cluster.ok({"take", "jobs", "--count", "3", "--no-ack"}), "1\n2\n3\n");
  EXPECT_EQ(must(client.queue_counts("jobs")), QueueCounts{.ready = 4});
  EXPECT_EQ(take_counted(4), (Words{"1:2", "2:2", "3:2", "4:1"}));
}

TEST_F(Taking, SoDoesWhatAKilledOrInterruptedWorkerHeld) {
  publish_lines("jobs", "1\n2\n3\n4\n");
  for (const int signal : {SIGKILL, SIGINT, SIGTERM}) {
    const auto worker = cluster.spawn({"take", "jobs", "--follow", "--no-ack", "--prefetch", "3"});
    worker->await("1\n2\n3\n");
    await_counts("jobs", {.ready = 1, .leased = 3});
    worker->signal(signal);
    EXPECT_EQ(worker->wait(), signal == SIGKILL ? 128 + SIGKILL : 0) << worker->err();
    await_counts("jobs", {.ready = 4});
  }
  EXPECT_EQ(take_counted(4), (Words{"1:4", "2:4", "3:4", "4:1"}));
}

TEST_F(Taking, AnInterruptedFollowerHasAcknowledgedJustWhatItPrinted) {
  constexpr std::size_t kJobs = 20'000;
  publish_lines("jobs", numbered_lines(kJobs));
  const auto worker = cluster.spawn({"take", "jobs", "--follow", "--prefetch", "10"});
  worker->await("\n");
  worker->signal(SIGTERM);
  ASSERT_EQ(worker->wait(), 0) << worker->err();
  const std::size_t printed = lines_of(worker->out()).size();
  EXPECT_EQ(must(client.queue_counts("jobs")),
            (QueueCounts{.ready = kJobs - printed, .acknowledged = printed}));
  for (const Delivery& next : must(client.peek("jobs", 10))) EXPECT_EQ(next.deliveries, 0U);
}

TEST_F(Taking, WhatCouldNotBeWrittenIsNotAcknowledged) {
  cluster.ok({"publish", "jobs", "kept"});
  expect_refusal(finish(*script(R"("$0" take jobs > /dev/full)")), 1, "No space left");
  // Descriptor 4 is a pipe whose only reader, descriptor 3, has been closed.
  expect_refusal(finish(*script(R"(mkfifo p; exec 3<>p 4>p 3<&-; "$0" take jobs >&4)")), 1,
                 "Broken pipe");
  expect_refusal(finish(*script(R"("$0" take jobs >&-)")), 1, "Bad file descriptor");
  EXPECT_EQ(take_counted(1), Words{"kept:1"});
}

TEST_F(Taking, WhatWasOnlyHeldLosesNoTry) {
  cluster.ok({"queue", "update", "jobs", "--max-deliveries", "3"});
  publish_lines("jobs", numbered_lines(20));
  for (int i = 0; i < 3; ++i) {
    expect_refusal(finish(*script(R"("$0" take jobs --follow > /dev/full)")), 1, "No space left");
  }
  EXPECT_EQ(must(client.queue_counts("jobs")), QueueCounts{.ready = 20});
  EXPECT_EQ(take_counted(2), (Words{"0:1", "1:1"}));
}

TEST_F(Taking, WhatWaitsInAPipeIsNotAcknowledged) {
  publish_lines("jobs", numbered_lines(5000));
  // The first reads no more than its line, and the second all that it finds.
  for (const std::string worker : {"{ read job; echo $job; }", "head -n1"}) {
    const Finished finished = finish(*script(R"("$0" take jobs --follow | )" + worker));
    EXPECT_EQ(lines_of(finished.out).size(), 1U);
    EXPECT_THAT(finished.err, HasSubstr("Broken pipe"));
  }
  EXPECT_EQ(must(client.queue_counts("jobs")), (QueueCounts{.ready = 4998, .acknowledged = 2}));
  EXPECT_EQ(take_counted(2), (Words{"2:1", "3:1"}));
  EXPECT_TRUE(finish(*script(R"("$0" take jobs --follow --wait 0 | cat)")).out ==
              numbered_lines(4996, 4));
  EXPECT_EQ(must(client.queue_counts("jobs")), QueueCounts{.acknowledged = 5000});
}

TEST_F(Taking, NorWhatWaitsInASocket) {
  publish_lines("jobs", "a\nb\nc\n");
  // Node.js gives its children such an output. A test's child has one as its input.
  const auto worker = script(R"(exec "$0" take jobs --follow >&0)");
  await_counts("jobs", {.ready = 2, .leased = 1});
  EXPECT_EQ(worker->wait(), 1);
  EXPECT_EQ(must(client.queue_counts("jobs")), QueueCounts{.ready = 3});
}

TEST_F(Taking, AMessageThatWasReadInPartHasHadATry) {
  cluster.ok({"publish", "jobs", "poison"});
  EXPECT_EQ(finish(*script(R"("$0" take jobs | dd bs=1 count=1 status=none)")).out, "p");
  EXPECT_EQ(take_counted(1), Words{"poison:2"});
}

TEST_F(Taking, ASlowReaderKeepsOneMessageAndLeavesTheRestToOthers) {
  cluster.ok({"queue", "update", "jobs", "--ack-timeout", "1s"});
  const std::string large(100'000, 'x');
  publish_lines("jobs", "a\n" + large + "\nc\nd\n");
  const auto worker = script(
      R"("$0" take jobs --count 2 | { read job; until [ -e go ]; do sleep 0.05; done; cat; })");
  await_counts("jobs", {.ready = 2, .leased = 1, .acknowledged = 1});
  EXPECT_EQ(cluster.ok({"take", "jobs", "--follow", "--wait", "2500ms"}), "c\nd\n");
  write_file(worker->home() / "go", "");
  EXPECT_TRUE(finish(*worker).out == large + "\n");
  EXPECT_EQ(must(client.queue_counts("jobs")), QueueCounts{.acknowledged = 4});
}

TEST_F(Taking, ASignalEndsAWorkerWhoseReaderDoesNotRead) {
  publish_lines("jobs", "a\nb\n");
  const auto worker = script(R"(mkfifo p; exec "$0" take jobs --follow 1<>p)");
  await_counts("jobs", {.ready = 1, .leased = 1});
  worker->signal(SIGTERM);
  EXPECT_EQ(worker->wait(), 0) << worker->err();
  EXPECT_EQ(must(client.queue_counts("jobs")), QueueCounts{.ready = 2});
}

TEST_F(Taking, ASecondSignalEndsAWorkerThatIsStuckOnItsOutput) {
  cluster.ok({"publish", "jobs", "--file", "-"}, std::string(1 << 20, 'x'));
  // Nothing reads the pipe, until the test takes one byte to see that the writing has begun.
  const auto worker = script(R"(mkfifo p; echo made; exec "$0" take jobs 1<>p)");
  worker->await("made");
  EXPECT_EQ(Child({"head", "-c1", worker->home() / "p"}).wait(), 0);
  ASSERT_TRUE(eventually([&] {
    worker->signal(SIGTERM);
    return !worker->running();
  }));
  EXPECT_EQ(worker->wait(), 128 + SIGTERM);
  await_counts("jobs", {.ready = 1});
}

TEST_F(Taking, ACommandGetsThePayloadAndTheFactsOfItsDelivery) {
  publish_lines("jobs", "a\nb\n");
  EXPECT_EQ(cluster.ok({"take", "jobs", "--count", "2", "--exec",
                        R"x(echo "$WEIR_TOPIC $WEIR_OFFSET $WEIR_DELIVERIES $(cat)")x"}),
            "jobs 0 1 a\njobs 1 1 b\n");
  EXPECT_EQ(must(client.queue_counts("jobs")), QueueCounts{.acknowledged = 2});
}

TEST_F(Taking, ACommandMayReadALargePayloadOrIgnoreIt) {
  std::string large(3 << 20, '\0');
  large.back() = '\xff';
  for (int i = 0; i < 2; ++i) cluster.ok({"publish", "jobs", "--file", "-"}, large);
  EXPECT_TRUE(cluster.ok({"take", "jobs", "--exec", "cat"}) == large);
  EXPECT_EQ(cluster.ok({"take", "jobs", "--exec", "true"}), "");
  EXPECT_EQ(must(client.queue_counts("jobs")), QueueCounts{.acknowledged = 2});
}

TEST_F(Taking, AFailedCommandGivesItsMessageBack) {
  cluster.ok({"publish", "jobs", "x"});
  expect_refusal(cluster.run({"take", "jobs", "--exec", "exit 3"}), 1, "exited with status 3");
  expect_refusal(cluster.run({"take", "jobs", "--exec", "kill -9 $$"}), 1, "ended by signal 9");
  expect_refusal(cluster.run({"take", "jobs", "--exec", "./missing"}), 1, "status 127");
  EXPECT_EQ(take_counted(1), Words{"x:4"});
}

TEST_F(Taking, AFollowerPutsOffAFailedMessageAndGoesOn) {
  publish_lines("jobs", "bad\ngood\n");
  EXPECT_EQ(cluster.ok({"take", "jobs", "--follow", "--wait", "0", "--exec", "grep good",
                        "--retry-delay", "1h"}),
            "good\n");
  EXPECT_EQ(must(client.queue_counts("jobs")), (QueueCounts{.delayed = 1, .acknowledged = 1}));
}

TEST_F(Taking, AMessageThatFailsLeavesTheRestOfACountToOthers) {
  publish_lines("jobs", "bad\n" + numbered_lines(20));
  const Finished finished = cluster.run({"take", "jobs", "--count", "10", "--exec", "grep -v bad"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_EQ(finished.out, numbered_lines(9));
  EXPECT_EQ(take_counted(2), (Words{"bad:2", "9:1"}));
}

TEST_F(Taking, AFollowerSharesItsTurnsBetweenRetriesAndOthers) {
  cluster.ok({"queue", "update", "jobs", "--max-deliveries", "3"});
  publish_lines("jobs", "x\ny\n" + numbered_lines(3));
  EXPECT_EQ(cluster.ok({"take", "jobs", "--follow", "--wait", "0", "--retry-delay", "0", "--exec",
                        "read job; printf $job; [ $job != x -a $job != y ]"}),
            "xy01xy2xy");
}

TEST_F(Taking, TheLeaseIsKeptWhileTheCommandRuns) {
  cluster.ok({"queue", "update", "jobs", "--ack-timeout", "1s"});
  cluster.ok({"publish", "jobs", "slow"});
  const auto worker = cluster.spawn(
      {"take", "jobs", "--exec", "echo begun; until [ -e done ]; do sleep 0.05; done"});
  worker->await("begun");
  expect_refusal(cluster.run({"take", "jobs", "--wait", "2500ms"}), 1, "no message");
  write_file(worker->home() / "done", "");
  EXPECT_EQ(worker->wait(), 0) << worker->err();
  EXPECT_EQ(must(client.queue_counts("jobs")), QueueCounts{.acknowledged = 1});
}

TEST_F(Taking, ASignalIsPassedToTheCommandWhoseStatusDecides) {
  publish_lines("jobs", "a\nb\n");
  for (const std::string status : {"1", "0"}) {
    const auto worker = cluster.spawn(
        {"take", "jobs", "--follow", "--exec",
         "trap 'exit " + status + "' TERM; echo begun; while sleep 0.05; do :; done"});
    worker->await("begun");
    worker->signal(SIGINT);
    EXPECT_EQ(worker->wait(), 0) << worker->err();
  }
  EXPECT_EQ(take_counted(1), Words{"b:1"});
}

/// The last stage of a pipeline. After SIGTERM it goes on until the test lets it end.
constexpr std::string_view kLingerer =
    R"(sh -c 'trap "echo ending; until [ -e go ]; do sleep 0.05; done; echo ended; exit" TERM
              echo begun; touch begun; while [ -e stdout ]; do sleep 0.05; done')";

TEST_F(Taking, AfterASignalTheWholePipelineEndsBeforeItsMessageGoesBack) {
  cluster.ok({"publish", "jobs", "x"});
  const auto worker =
      cluster.spawn({"take", "jobs", "--exec", "sleep 600 | " + std::string(kLingerer)});
  worker->await("begun");
  worker->signal(SIGTERM);
  worker->await("ending");
  expect_refusal(cluster.run({"take", "jobs", "--wait", "300ms"}), 1, "no message");
  write_file(worker->home() / "go", "");
  EXPECT_EQ(worker->wait(), 0) << worker->err();
  EXPECT_THAT(worker->out(), HasSubstr("ended"));
  EXPECT_EQ(must(client.queue_counts("jobs")), QueueCounts{.ready = 1});
}

TEST_F(Taking, SoDoesWhatAFailedCommandHasLeftRunning) {
  cluster.ok({"publish", "jobs", "x"});
  const auto worker = cluster.spawn(
      {"take", "jobs", "--exec",
       std::string(kLingerer) + " & until [ -e begun ]; do sleep 0.05; done; exit 3"});
  worker->await("ending");
  EXPECT_EQ(must(client.queue_counts("jobs")), QueueCounts{.leased = 1});
  write_file(worker->home() / "go", "");
  EXPECT_EQ(worker->wait(), 1);
  EXPECT_THAT(worker->err(), HasSubstr("status 3"));
}

TEST_F(Taking, ThePipelineOfAKilledWorkerIsTerminated) {
  cluster.ok({"publish", "jobs", "x"});
  const auto worker =
      cluster.spawn({"take", "jobs", "--exec", "touch go; sleep 600 | " + std::string(kLingerer)});
  worker->await("begun");
  worker->signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return worker->out().ends_with("ended\n"); }));
}

TEST_F(Taking, ACommandThatOutlivesAKilledWorkerDoesNotKeepItsLease) {
  cluster.ok({"publish", "jobs", "x"});
  // The command ends when the worker's directory is removed.
  const auto worker =
      cluster.spawn({"take", "jobs", "--exec",
                     "trap '' TERM; echo begun; while [ -e stdout ]; do sleep 0.05; done"});
  worker->await("begun");
  worker->signal(SIGKILL);
  EXPECT_EQ(ask({"take", "jobs", "--wait", "30s"})["deliveries"], 2);
}

TEST_F(Taking, AFollowerEndsWhenItsQueueIsDeleted) {
  cluster.ok({"publish", "jobs", "first"});
  const auto worker = cluster.spawn({"take", "jobs", "--follow"});
  await_counts("jobs", {.acknowledged = 1});
  cluster.ok({"queue", "delete", "jobs"});
  EXPECT_EQ(worker->wait(), 1);
  EXPECT_THAT(worker->err(), HasSubstr("jobs"));
}

}  // namespace
}  // namespace weir::test
