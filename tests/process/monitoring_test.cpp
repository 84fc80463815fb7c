#include <fmt/core.h>

#include <csignal>
#include <regex>
#include <set>

#include "tests/process/messaging.h"
#include "tests/process/monitored.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Metrics : public Messaging {
 protected:
  Metrics() : Messaging(1, kMonitored) {}
};

TEST_F(Metrics, PromtoolFindsNothingWrongWithThem) {
  const std::string promtool = source_file("build/deps/promtool");
  if (!std::filesystem::exists(promtool)) GTEST_SKIP() << "tools/setup has not unpacked promtool";
  cluster.ok({"queue", "create", R"(a "ZÜRICH\" queue)", "--bind", "jobs"});
  publish_lines("jobs", "a\n");
  const HttpReply reply = get(cluster, 1, "/metrics");
  EXPECT_THAT(reply.head, HasSubstr("text/plain; version=0.0.4"));
  EXPECT_THAT(reply.body, HasSubstr(R"(queue="a \"ZÜRICH\\\" queue",state="ready"} 1)"));
  const auto check = [&promtool](const std::string& text) {
    Child child({promtool, "check", "metrics"});
    child.send(text);
    return finish(child);
  };
  const Finished finished = check(reply.body);
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_NE(check(reply.body + "weir_without_help 1\n").status, 0);
}

TEST_F(Metrics, TheManualListsEachOfThem) {
  const std::string manual = read_file(source_file("docs/monitoring.md"));
  const std::string text = get(cluster, 1, "/metrics").body;
  const std::regex type("# TYPE (\\w+)");
  std::size_t count = 0;
  for (std::sregex_iterator each(text.begin(), text.end(), type), end; each != end; ++each) {
    EXPECT_NE(manual.find("`" + each->str(1)), std::string::npos) << each->str(1);
    ++count;
  }
  EXPECT_GT(count, 30U);
}

TEST_F(Metrics, CountWhatTheNodeHasDone) {
  cluster.ok({"stream", "create", "log", "--bind", "jobs"});
  create_queue("jobs");
  const std::map<std::string, double> before = metrics(cluster, 1);
  publish_lines("jobs", numbered_lines(100));
  cluster.ok({"take", "jobs", "--count", "10"});
  EXPECT_FALSE(client.fetch({.stream = "log", .from = Offset(500)}).get());
  const auto subscription = subscriber({"news"});

  const std::map<std::string, double> after = metrics(cluster, 1);
  const auto grown = [&](const std::string& name) { return after.at(name) - before.at(name); };
  EXPECT_EQ(grown("weir_published_messages_total"), 200);
  EXPECT_GE(grown("weir_writes_total"), 3);
  EXPECT_GT(grown("weir_written_bytes_total"), 200 * 5);
  EXPECT_GT(grown("weir_disk_written_bytes_total"), grown("weir_written_bytes_total"));
  EXPECT_GT(grown("weir_log_sync_seconds_count"), 0);
  EXPECT_GT(grown("weir_log_sync_seconds_sum"), 0);
  EXPECT_EQ(after.at(R"(weir_refusals_total{code="out_of_range"})"), 1);
  EXPECT_EQ(after.at(R"(weir_queue_messages{namespace="default",queue="jobs",state="ready"})"), 90);
  EXPECT_EQ(after.at("weir_queued_messages"), 90);
  EXPECT_EQ(after.at("weir_leaders"), 3);
  EXPECT_EQ(after.at("weir_subscriptions"), 1);
  EXPECT_GT(after.at("weir_disk_free_bytes"), 0);
  EXPECT_GT(after.at("process_resident_memory_bytes"), 1 << 20);
  EXPECT_GT(after.at("process_open_fds"), after.at("weir_connections"));
  await_metric(cluster, 1, "weir_connections", 2);
}

TEST_F(Metrics, OnlyTheDeepestQueuesHaveSeriesOfTheirOwn) {
  for (int queue = 0; queue < 260; ++queue) {
    const std::string name = std::to_string(queue);
    must(client.create_queue({.name = name, .bindings = {name}}));
  }
  publish_lines("259", "a\n");
  const std::map<std::string, double> samples = metrics(cluster, 1);
  EXPECT_EQ(std::ranges::count_if(
                samples, [](const auto& each) { return each.first.starts_with("weir_queue_m"); }),
            250 * 4);
  EXPECT_EQ(samples.at(R"(weir_queue_messages{namespace="default",queue="259",state="ready"})"), 1);
}

TEST_F(Metrics, BadRequestsAreRefusedAndCallersThatHangKeepNoOneOut) {
  EXPECT_EQ(get(cluster, 1, "/").status, 404);
  EXPECT_EQ(get(cluster, 1, "/health?probe=1").body, "alive\n");
  EXPECT_EQ(http(cluster, 1, "HEAD /health HTTP/1.0\r\n\r\n").body, "");
  EXPECT_EQ(http(cluster, 1, "POST /metrics HTTP/1.1\r\nContent-Length: 5\r\n\r\n").status, 405);
  EXPECT_EQ(http(cluster, 1, "\x16\x03\x01 no request\r\n\r\n").status, 400);
  EXPECT_EQ(http(cluster, 1, "GET /" + std::string(9000, 'a')).status, 431);

  const real::Descriptor piecemeal = dial_monitor(cluster, 1);
  for (const char* piece : {"GET /hea", "lth HTTP/1.1\r\nHost: a\r\n", "Accept: */*\r\n", "\r\n"}) {
    send_all(piecemeal, piece);
    EXPECT_EQ(get(cluster, 1, "/health").status, 200);
  }
  EXPECT_THAT(receive_all(piecemeal), HasSubstr("alive"));

  const double before = metric(cluster, 1, "process_open_fds");
  std::vector<real::Descriptor> hanging;
  while (hanging.size() < 200) send_all(hanging.emplace_back(dial_monitor(cluster, 1)), "GET /m");
  EXPECT_LT(metric(cluster, 1, "process_open_fds"), before + 20);
}

TEST_F(Metrics, TheirAddressMustBeFreeAndMayStandInTheFile) {
  const Scratch scratch;
  write_file(scratch / "weir.toml", fmt::format("metrics = \"{}\"\n", cluster.port(1).address()));
  expect_refusal(cluster.run({"serve", "--listen", "127.0.0.1:0", "--data", scratch / "data",
                              "--config", scratch / "weir.toml"}),
                 1, cluster.port(1).address() + ": Address already in use");
}

TEST(Health, ANodeIsAliveButNotReadyWithoutAQuorumOrWhileItsDiskIsFull) {
  Cluster cluster(3, kMonitored);
  cluster.ok({"stream", "create", "log", "--bind", "t"});
  await_ready(cluster, {1, 2, 3});
  cluster.stop({2, 3}, SIGKILL);
  await_metric(cluster, 1, "weir_lagging_replicas", 2);
  await_metric(cluster, 1, R"(weir_peer_protocol_version{peer="2"})", 0);
  EXPECT_EQ(get(cluster, 1, "/health").status, 200);
  const HttpReply alone = get(cluster, 1, "/health/ready");
  EXPECT_EQ(alone.status, 503);
  EXPECT_THAT(alone.body, HasSubstr("lack a leader"));

  cluster.start(2);
  await_ready(cluster, {1, 2});
  cluster.ok({"publish", "t", "missed"});
  EXPECT_GT(metric(cluster, 1, "weir_follower_lag_entries") +
                metric(cluster, 2, "weir_follower_lag_entries"),
            0);
  cluster.start(3, {"--reserve", "8000TiB"});
  EXPECT_TRUE(eventually(
      [&] { return get(cluster, 3, "/health/ready").body.find("reserve") != std::string::npos; }));
}

/// The whole log of a node with these flags, whose directory has a name that could spoil it. The
/// node runs until it has warned of its disk and has logged `also`.
std::string log_with(const Words& flags, std::string_view also = "below its reserve") {
  const Scratch scratch;
  const ReservedPort port;
  Child node(weir_command(Words{"serve", "--node", "7", "--listen", port.address(), "--reserve",
                                "8000TiB", "--data", scratch / "a\n\"b\x1b\xff"} +
                          flags));
  node.await("below its reserve");
  node.await(also);
  node.signal(SIGTERM);
  EXPECT_EQ(node.wait(), 0);
  return node.err();
}

TEST(Logs, EachLineOfJsonIsAnObjectWithTheSameFields) {
  std::set<std::string> levels;
  std::string messages;
  for (const nlohmann::json& entry :
       objects(log_with({"--log-format", "json", "--log-level", "debug"}, "leader=true"))) {
    EXPECT_EQ(entry.size(), 4U) << entry;
    EXPECT_EQ(entry.at("node"), 7);
    EXPECT_THAT(entry.at("time").get<std::string>(), ::testing::MatchesRegex("2[-0-9]+T[0-9:.]+Z"));
    levels.insert(entry.at("level").get<std::string>());
    messages += entry.at("message").get<std::string>();
  }
  EXPECT_THAT(levels, ::testing::ElementsAre("debug", "info", "warning"));
  EXPECT_THAT(messages, HasSubstr("a\n\"b"));
}

TEST(Logs, TextHasAnEntryOnEachLineAndNoneBelowTheLevel) {
  const std::string usual = log_with({});
  EXPECT_THAT(lines_of(usual), ::testing::Each(::testing::ContainsRegex("^2.*Z (info|warning) ")));
  EXPECT_THAT(usual, HasSubstr(R"(a\x0a"b\x1b)"));
  EXPECT_THAT(log_with({"--log-level", "warning"}), Not(HasSubstr(" info ")));

  Child wrong(weir_command({"serve", "--check", "--log-level", "loud"}));
  expect_refusal(finish(wrong), 2, "one of debug, info, warning, error");
}

}  // namespace
}  // namespace weir::test
