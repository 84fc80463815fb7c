// Requests, failures and sagas of an application that runs as a real process.

#include "weir/application.h"

#include <fmt/format.h>

#include <csignal>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "tests/process/messaging.h"
#include "tests/process/monitored.h"
#include "tests/process/teller.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Tellers : public Messaging {
 protected:
  explicit Tellers(std::size_t nodes = 1) : Messaging(nodes, kMonitored) {}

  [[nodiscard]] std::unique_ptr<Child> teller(const Words& environment = {}) const {
    const std::string servers =
        fmt::format("WEIR_SERVER={}", fmt::join(cluster.client_options().servers, ","));
    auto child = std::make_unique<Child>(Words{built_program("teller-application")},
                                         Words{servers} + environment);
    child->await("ready");
    return child;
  }
  [[nodiscard]] Application customer() const {
    return must(Application::start(connect(cluster.client_options()), {}));
  }

  template <class P>
  std::vector<P> events() {
    std::vector<P> all;
    for (const PartitionInfo& partition : must(client.stream("$event")).partitions) {
      for (const StoredMessage& each : read_partition(client, "$event", partition.index)) {
        if (std::optional<P> payload = payload_of<P>(each.message)) all.push_back(*payload);
      }
    }
    return all;
  }
  json await_failure() {
    std::vector<json> failures;
    EXPECT_TRUE(eventually(
        [&] { return !(failures = objects(cluster.ok({"errors", "list", "--json"}))).empty(); }));
    return failures.at(0);
  }

  const Words pay{"request", "teller.Pay", R"({"amount": 7, "account": "ana"})", "--key", "ana"};
};

class TellersOnThreeNodes : public Tellers {
 protected:
  TellersOnThreeNodes() : Tellers(3) {}
};

TEST_F(TellersOnThreeNodes, ARepeatFromAnyProcessGivesTheFirstResultThoughAllHaveRestarted) {
  auto first = teller();
  const Slip slip = must(customer().request(Pay{"ana", 7}, {.id = "p1"}).get());
  first->signal(SIGKILL);
  cluster.stop({1, 2, 3}, SIGKILL);
  for (const std::size_t node : {1, 2, 3}) cluster.start(node);

  EXPECT_EQ(must(customer().request(Pay{"ana", 7}, {.id = "p1"}).get()).serial, slip.serial);
  EXPECT_EQ(ask(pay + Words{"--id", "p1"})["result"],
            (json{{"serial", slip.serial}, {"amount", 7}}));
  EXPECT_EQ(customer().request(Pay{"ana", 8}, {.id = "p1"}).get().error().code,
            ErrorCode::conflict);
  const auto second = teller();
  EXPECT_NE(must(customer().request(Pay{"ana", 7}, {.id = "p2"}).get()).serial, slip.serial);
  EXPECT_TRUE(eventually([&] { return events<Booked>().size() == 2; }));
  EXPECT_EQ(events<Paid>().size(), 2U);
}

TEST_F(Tellers, AResultOutlastsTheRetentionOfItsLog) {
  cluster.ok({"stream", "create", "$result", "--bind", "$result", "--max-bytes", "1KiB",
              "--segment-bytes", "4KiB"});
  const auto running = teller();
  Application sender = customer();
  const Slip slip = must(sender.request(Pay{"ana", 7}, {.id = "p1"}).get());
  ASSERT_TRUE(eventually([&] {
    must(sender.request(Doubled{1}).get());
    return must(client.offsets("$result", 0)).earliest > Offset();
  }));
  EXPECT_EQ(must(customer().request(Pay{"ana", 7}, {.id = "p1"}).get()).serial, slip.serial);
  EXPECT_EQ(ask({"stream", "info", "$query"})["retention"], "7d");
}

TEST_F(Tellers, ACallHasItsOwnDeadlineAndItsRepeatGetsTheLateResult) {
  EXPECT_EQ(teller()->running(), true);
  Application sender = customer();
  EXPECT_EQ(sender.request(Pay{"ana", 7}, {"p1", 50ms}).get().error().code,
            ErrorCode::unknown_outcome);
  auto repeat = sender.request(Pay{"ana", 7}, {"p1", kPatience});
  const auto running = teller();
  EXPECT_EQ(must(repeat.get()).amount, 7);
  EXPECT_TRUE(eventually([&] { return events<Paid>().size() == 1; }));
}

TEST_F(TellersOnThreeNodes, LogsOfSeveralPartitionsKeepEachKeysOrderThroughDeaths) {
  constexpr std::int64_t kRounds = 40;
  constexpr int kAccounts = 12;
  for (const char* log : {"$command", "$event", "$result"})
    cluster.ok({"stream", "create", log, "--bind", log, "--partitions", "3"});
  const auto doomed = teller();
  const auto survivor = teller();
  Application sender = customer();
  for (std::int64_t round = 1; round <= kRounds; ++round) {
    std::vector<decltype(sender.request(Pay{}))> calls;
    for (int account = 0; account < kAccounts; ++account) {
      calls.push_back(sender.request(Pay{std::to_string(account), round},
                                     {fmt::format("{}.{}", account, round), kPatience}));
    }
    if (round == 10) doomed->signal(SIGKILL);
    if (round == 20) cluster.stop({leader_of("$command")}, SIGKILL);
    for (auto& call : calls) ASSERT_EQ(must(call.get()).amount, round);
  }
  ASSERT_TRUE(eventually([&] { return events<Booked>().size() >= kRounds * kAccounts; }));
  std::map<std::string, std::int64_t> last;
  for (const Booked& each : events<Booked>()) EXPECT_EQ(each.amount, ++last[each.account]);
  expect_refusal(cluster.run({"request", "teller.Pay", "{}", "--id", "0.1"}), 1, "give --key");
  for (const std::uint32_t partition : {0, 1, 2})
    EXPECT_GT(must(client.offsets("$command", partition)).next, Offset());
}

TEST_F(Tellers, TheCommandLineSpeaksJson) {
  const auto running = teller();
  EXPECT_EQ(cluster.ok({"request", "teller.Doubled", R"({"number": 21})", "--query"}), "42\n");
  expect_refusal(cluster.run({"request", "teller.Pay", R"({"account": "a", "amount": 0})"}), 1,
                 "must be positive");
  expect_refusal(cluster.run({"request", "teller.Pay", R"({"account": "a", "amuont": 1})"}), 1,
                 "unknown field 'amuont'");
  expect_refusal(cluster.run({"request", "teller.Pay", R"({"amount": "1"})"}), 1,
                 "'amount' must be a whole number");
  expect_refusal(cluster.run({"request", "teller.Pay", "{amount: 1}"}), 1, "not JSON");

  cluster.ok({"publish", "$event", R"({"account": "bo", "amount": 3})", "--type", "teller.Paid"});
  EXPECT_EQ(ask({"read", "$event", "--from", "1", "--follow", "--count", "1"})["value"],
            (json{{"account", "bo"}, {"amount", 3}}));
}

TEST_F(Tellers, ASagaIsTracedFromAnyOfItsMessagesAndPassesOnItsTraceparent) {
  const std::string trace_id = "4bf92f3577b34da6a3ce929d0e0e4736";
  const auto running = teller();
  cluster.ok(pay);
  Message request = message_of(Pay{"bo", 2});
  request.headers.push_back({"traceparent", "00-" + trace_id + "-00f067aa0ba902b7-01"});
  must(customer().request(request, {.id = "p2"}).get());
  ASSERT_TRUE(eventually([&] { return events<Booked>().size() == 2; }));

  const std::vector<json> steps = objects(cluster.ok({"trace", "p2", "--json"}));
  std::multimap<int, json> by_depth;
  for (const json& step : steps) {
    by_depth.emplace(step["depth"], step.value("value", json()));
    EXPECT_THAT(step["headers"].dump(), HasSubstr(trace_id));
    EXPECT_EQ(objects(cluster.ok({"trace", step["place"], "--json"})), steps);
  }
  EXPECT_EQ(by_depth.count(1), 2U) << "the event and the result";
  EXPECT_EQ(by_depth.rbegin()->first, 2);
  EXPECT_EQ(by_depth.rbegin()->second, (json{{"account", "bo"}, {"amount", 2}}));
  EXPECT_THAT(cluster.ok({"trace", "command:0", "--dot"}),
              AllOf(HasSubstr("teller.Booked"), HasSubstr("m0 -> m1")));
  expect_refusal(cluster.run({"trace", "p3"}), 1, "neither a place");
}

TEST_F(Tellers, AFailureIsListedCountedAndRetriedOnce) {
  auto running = teller({"BROKEN=before"});
  cluster.ok(pay);
  const json failure = await_failure();
  EXPECT_EQ(failure["reason"], "the books are closed");
  EXPECT_EQ(failure["retried"], false);
  await_metric(cluster, 1, R"(weir_handler_failures_total{namespace="default"})", 1);
  running->signal(SIGTERM);
  EXPECT_EQ(running->wait(), 0);

  EXPECT_EQ(ask({"errors", "retry", failure["id"]})["replayed"], false);
  EXPECT_EQ(ask({"errors", "retry", "error:0"})["replayed"], true);
  const std::string lag =
      R"(weir_consumer_lag_messages{namespace="default",stream="$event",consumer="teller_Books"})";
  await_metric(cluster, 1, lag, 1);
  running = teller();
  await_metric(cluster, 1, lag, 0);
  EXPECT_EQ(events<Booked>().size(), 1U);
  EXPECT_EQ(await_failure()["retried"], true);
  expect_refusal(cluster.run({"errors", "retry", "event:0"}), 1, "is no failure");
}

TEST_F(Tellers, ARetryThatWouldRepeatEffectsMustBeAskedFor) {
  const auto running = teller({"BROKEN=after"});
  cluster.ok(pay);
  await_failure();
  expect_refusal(cluster.run({"errors", "retry", "error:0"}), 1, "--repeat-effects");
  cluster.ok({"errors", "retry", "error:0", "--repeat-effects"});
  EXPECT_TRUE(eventually([&] { return events<Booked>().size() == 2; }));
}

TEST_F(Tellers, SigtermEndsASleepingHandlerWhoseMessageComesAgain) {
  const auto first = teller();
  must(customer().publish(Doze{"ana"}).get());
  first->await("dozes for ana");
  first->signal(SIGTERM);
  EXPECT_EQ(first->wait(), 0);
  teller()->await("dozes for ana");
  EXPECT_EQ(cluster.ok({"errors", "list", "--json"}), "");
}

TEST_F(Tellers, SigtermEndsAnIdleApplicationWhoseClusterHasGone) {
  const std::unique_ptr<Child> idle = teller();
  cluster.stop({1}, SIGKILL);
  idle->signal(SIGTERM);
  EXPECT_EQ(idle->wait(), 0);
}

TEST_F(Messaging, ViewsShowWhatAFetchGivesAndOutlastTheirClient) {
  FetchedViews views;
  std::vector<StoredMessage> copies;
  {
    Client reader = connect(cluster.client_options());
    must(reader.create_stream({"log", {"log/#"}}));
    for (const char* id : {"a", "b", "c"})
      must(reader.publish({"log/x", "text", "key", id, {{"name", "value"}, {"bare", {}}}}).get());
    views = must(reader.fetch_views({.stream = "log", .from = Offset(1)}).get());
    copies = must(reader.fetch({.stream = "log", .from = Offset(1)}).get());
  }
  ASSERT_EQ(views.messages.size(), 2);
  const StoredView& last = views.messages.back();
  EXPECT_EQ(last.offset, Offset(2));
  EXPECT_EQ(last.timestamp, copies.at(1).timestamp);
  EXPECT_EQ(last.message.header("name"), "value");
  EXPECT_EQ(last.message.copy(),
            (Message{"log/x", "text", "key", "c", {{"name", "value"}, {"bare", {}}}}));
}

TEST_F(Messaging, OneThreadWorksOnManyKeysAtOnce) {
  constexpr std::size_t kKeys = 500;
  struct Seen {
    std::mutex mutex;
    std::set<std::thread::id> threads;
    std::set<std::string> begun;
    std::map<std::string, std::vector<std::int64_t>> amounts;
    std::size_t done = 0;
  } seen;
  Application sender = must(Application::start(connect(cluster.client_options()), {}));
  std::vector<Future<Result<Acknowledgement>>> sent;
  for (const std::int64_t amount : {1, 2, 3}) {
    for (std::size_t key = 0; key < kKeys; ++key)
      sent.push_back(sender.publish(Paid{std::to_string(key), amount}));
  }
  for (auto& each : sent) must(each.get());

  ApplicationBuilder builder;
  builder.consumer({.name = "many", .concurrent_keys = kKeys, .min_index = Offset()});
  builder.add([&seen](const Paid& paid, Context& context) {
    const auto all_begun = [&] {
      const std::lock_guard lock(seen.mutex);
      seen.threads.insert(std::this_thread::get_id());
      seen.begun.insert(paid.account);
      return seen.begun.size() == kKeys;
    };
    // No call ends until one of every key is under way.
    while (!all_begun()) context.sleep(10ms);
    context.sleep(Duration(context.random() % 1000));
    const std::lock_guard lock(seen.mutex);
    seen.amounts[paid.account].push_back(paid.amount);
    if (++seen.done == 1) {
      EXPECT_EQ(seen.threads.size(), 1U);
    }
  });
  Application worker = must(Application::start(connect(cluster.client_options()), builder));
  ASSERT_TRUE(eventually([&] {
    const std::lock_guard lock(seen.mutex);
    return seen.done == 3 * kKeys;
  }));
  for (const auto& [key, amounts] : seen.amounts) EXPECT_THAT(amounts, ElementsAre(1, 2, 3)) << key;
}

TEST_F(Tellers, AReducerThatOverrunsIsNamed) {
  cluster.stop({1}, SIGTERM);
  cluster.start_with({built_program("counter-server")}, 1);
  cluster.ok({"state", "create", "s", "--program", "sluggish"});
  const std::string overruns = R"(weir_program_overruns_total{program="sluggish",version="1"})";
  EXPECT_EQ(metric(cluster, 1, overruns), 0);
  EXPECT_EQ(ask({"execute", "s", R"({"key": "a", "millis": 1000})"})["result"], 1);
  EXPECT_GE(metric(cluster, 1, overruns), 1);
  EXPECT_THAT(cluster.log(1), ::testing::ContainsRegex("program .*sluggish.* has taken over"));
}

}  // namespace
}  // namespace weir::test
