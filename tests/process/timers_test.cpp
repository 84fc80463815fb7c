// Timers, on real processes.

#include <csignal>
#include <set>

#include "tests/process/messaging.h"
#include "tests/process/monitored.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

WallTime due_of(const StoredMessage& stored) {
  return WallTime(Duration(std::stoll(std::string(header_of(stored.message, kDueHeader).value()))));
}

class Timers : public Messaging {
 protected:
  explicit Timers(std::size_t nodes = 1) : Messaging(nodes, kMonitored) {
    cluster.ok({"stream", "create", "s", "--bind", "s"});
  }

  [[nodiscard]] std::vector<json> pending() const {
    return objects(cluster.ok({"schedule", "list", "--count", "all", "--json"}));
  }
  [[nodiscard]] std::string await_messages(std::size_t count) const {
    return cluster.ok({"read", "s", "--follow", "--count", std::to_string(count)});
  }
};

class TimersOnThreeNodes : public Timers {
 protected:
  TimersOnThreeNodes() : Timers(3) {}
};

TEST_F(Timers, AreSetListedMovedAndCancelled) {
  EXPECT_TRUE(pending().empty());
  cluster.ok({"publish", "s", "late", "--at", "2200-01-01T01:00:00+01:00", "--id", "late"});
  cluster.ok({"publish", "s", "soon", "--delay", "1h", "--id", "soon"});
  cluster.ok({"publish", "s", "never", "--delay", "2h", "--id", "never"});
  const std::vector<json> all = pending();
  ASSERT_EQ(all.size(), 3U);
  EXPECT_EQ(all[0]["timer"], "soon");
  EXPECT_EQ(all[2]["due"], "2200-01-01T00:00:00.000000Z");
  await_metric(cluster, 1, R"(weir_timers{namespace="default"})", 3);

  cluster.ok({"schedule", "cancel", "never"});
  cluster.ok({"schedule", "move", "soon", "--delay", "50ms"});
  EXPECT_EQ(await_messages(1), "soon\n");
  EXPECT_EQ(pending().size(), 1U);
  expect_refusal(cluster.run({"schedule", "cancel", "soon"}), 1, "no timer 'soon'");
  await_metric(cluster, 1, R"(weir_timers_fired_total{namespace="default"})", 1);

  // A repeat of the first call sets nothing.
  EXPECT_EQ(ask({"publish", "s", "soon", "--delay", "1h", "--id", "soon"})["outcome"], "replayed");
  EXPECT_EQ(pending().size(), 1U);
}

TEST_F(Timers, AnIdIsStoredOnceWhetherATimerOrAPublishComesFirst) {
  cluster.ok({"publish", "s", "a", "--id", "a"});
  for (const char* id : {"a", "b"}) cluster.ok({"publish", "s", id, "--id", id, "--delay", "0s"});
  EXPECT_EQ(await_messages(2), "a\nb\n");
  EXPECT_THAT(cluster.run({"publish", "s", "b", "--id", "b"}).err,
              HasSubstr("used with other data"));
  EXPECT_EQ(cluster.ok({"read", "s"}), "a\nb\n");
  EXPECT_EQ(must(client.receipt("s", 0, "b")).value().offset, Offset(1));
}

TEST_F(Timers, BadTimesAreRefused) {
  expect_refusal(cluster.run({"publish", "s", "x", "--cron", "61 * * * *"}), 1,
                 "'61' is no minute");
  expect_refusal(cluster.run({"publish", "s", "x", "--cron", "0 0 30 2 *"}), 1, "names no date");
  expect_refusal(cluster.run({"publish", "s", "x", "--cron", "@daily", "--zone", "Mars/Olympus"}),
                 2, "Mars/Olympus");
  expect_refusal(cluster.run({"publish", "s", "x", "--delay", "1s", "--at", "2030-01-01"}), 2,
                 "--at");
  EXPECT_EQ(client.schedule("t", 1s, {"s/#"}).get().error().code, ErrorCode::invalid_argument);
  expect_refusal(cluster.run({"stream", "create", "$schedule", "--bind", "x"}), 1,
                 "kept for timers");
  EXPECT_TRUE(pending().empty());
}

TEST_F(Timers, AFullQueueKeepsOnlyItsOwnMessagesWaiting) {
  create_queue("q", {"--max-messages", "1"});
  publish_lines("q", "first\n");
  must(client.schedule("late", 0s, {"q", "second"}).get());
  cluster.ok({"publish", "s", "--lines", "--delay", "0s"}, numbered_lines(5000));
  static_cast<void>(await_messages(5000));
  // The newest message is kept too.
  EXPECT_TRUE(eventually([&] { return must(client.timers()).undelivered == 2; }));
  EXPECT_EQ(cluster.ok({"take", "q", "--count", "1"}), "first\n");
  EXPECT_EQ(cluster.ok({"take", "q", "--count", "1"}), "second\n");
  EXPECT_TRUE(eventually([&] { return must(client.timers()).undelivered == 0; }));
}

TEST_F(Timers, OneThatRecursKeepsItsZone) {
  cluster.ok({"publish", "s", "x", "--cron", "30 9 1 1 *", "--zone", "Asia/Kolkata", "--id", "y"});
  EXPECT_THAT(pending().at(0)["due"].get<std::string>(), HasSubstr("-01-01T04:00:00"));
  cluster.ok({"publish", "s", "tick", "--cron", "* * * * * *", "--id", "tick"});
  EXPECT_EQ(await_messages(2), "tick\ntick\n");
  const std::vector<StoredMessage> ticks = read_partition(client, "s", 0);
  EXPECT_LT(due_of(ticks[0]), due_of(ticks[1]));
}

TEST_F(Timers, ReachQueuesAndLiveSubscribers) {
  create_queue("q");
  const auto listener = subscriber({"q", "--count", "1"});
  must(client.schedule("t", 10ms, {"q", "job"}).get());
  EXPECT_EQ(finish(*listener).out, "job\n");
  EXPECT_EQ(cluster.ok({"take", "q"}), "job\n");
}

TEST_F(Timers, ThoseThatFellDueDuringDowntimeFireInTheirOrder) {
  must(client.schedule("b", 1500ms, {"s", "b"}).get());
  must(client.schedule("a", 1h, {"s", "a"}).get());
  const WallTime due = must(client.timers()).timers.at(0).due;
  must(client.reschedule("a", due + 1us));
  cluster.stop({1}, SIGKILL);
  ASSERT_TRUE(eventually([due] { return std::chrono::system_clock::now() > due; }));
  cluster.start(1);
  EXPECT_EQ(await_messages(2), "b\na\n");
}

TEST_F(TimersOnThreeNodes, EachFiresOnceAndNotEarlyThroughDeathsAndAHandoff) {
  constexpr std::size_t kTimers = 3000;
  std::vector<Future<Result<Scheduled>>> calls;
  for (std::size_t number = 0; number < kTimers; ++number) {
    const std::string id = std::to_string(number);
    calls.push_back(client.schedule(id, Duration(2ms * number), {"s", id}));
  }
  for (auto& call : calls) must(call.get());
  static_cast<void>(await_messages(100));
  const std::size_t leader = leader_of("$schedule");
  cluster.stop({leader}, SIGKILL);
  static_cast<void>(await_messages(kTimers / 3));
  cluster.start(leader);
  cluster.ok({"handoff", "$schedule", "0", "--to", std::to_string(leader)});
  ASSERT_TRUE(eventually([&] {
    const TimerPage page = must(client.timers());
    return page.timers.empty() && !page.next && page.undelivered == 0;
  }));

  const std::vector<StoredMessage> fired = read_partition(client, "s", 0);
  std::set<std::string> ids;
  for (const StoredMessage& each : fired) {
    ids.insert(each.message.payload.value());
    EXPECT_GE(each.timestamp, due_of(each));
  }
  EXPECT_EQ(fired.size(), kTimers);
  EXPECT_EQ(ids.size(), kTimers);
}

TEST_F(Timers, AreInABackup) {
  cluster.ok({"publish", "s", "kept", "--delay", "1h", "--id", "t"});
  const Scratch scratch;
  cluster.ok({"backup", scratch / "backup"});
  cluster.stop({1}, SIGTERM);
  std::filesystem::remove_all(cluster.data(1));
  EXPECT_EQ(Child(weir_command({"restore", scratch / "backup", "--data", cluster.data(1)})).wait(),
            0);
  cluster.start(1);
  cluster.ok({"schedule", "move", "t", "--delay", "0s"});
  EXPECT_EQ(await_messages(1), "kept\n");
}

TEST_F(Timers, NeedTheRightToPublishTheirMessages) {
  cluster.ok({"publish", "s", "x", "--delay", "1h", "--id", "theirs"});
  const Scratch scratch;
  write_file(scratch / "password", "a long password\n");
  const Words password{"--password-file", scratch / "password"};
  cluster.ok(Words{"user", "add", "root", "--admin"} + password);
  const Words root = Words{"--user", "root"} + password;
  const Words guest = Words{"--user", "guest"} + password;
  const Words add{"user", "add", "guest", "--allow", "publish:default:own/#"};
  ASSERT_EQ(cluster.spawn(add + root, {"WEIR_PASSWORD=a long password"})->wait(), 0);

  cluster.ok(Words{"publish", "own/a", "x", "--delay", "1h", "--id", "mine"} + guest);
  for (const Words& refused : {Words{"publish", "s", "x", "--delay", "1h"},
                               Words{"publish", "own/a", "x", "--cron", "@daily", "--id", "theirs"},
                               Words{"schedule", "cancel", "theirs"}, Words{"schedule", "list"}}) {
    const Finished finished = cluster.run(refused + guest);
    EXPECT_EQ(finished.status, 1) << finished;
    EXPECT_THAT(finished.err, HasSubstr("lacks the right"));
  }
  cluster.ok(Words{"schedule", "cancel", "mine"} + guest);
  EXPECT_THAT(objects(cluster.ok(Words{"schedule", "list", "--json"} + root)),
              ElementsAre(::testing::Truly([](const json& each) { return each["topic"] == "s"; })));
}

}  // namespace
}  // namespace weir::test
