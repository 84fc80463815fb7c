// `weir mqtt`, the same calls of the client, and MQTT's metrics.

#include <fmt/core.h>

#include <array>
#include <csignal>
#include <deque>
#include <regex>
#include <thread>

#include "tests/process/messaging.h"
#include "tests/process/monitored.h"
#include "tests/process/mqtt_device.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

std::string numbered(std::size_t number) { return fmt::format("d-{:04}", number); }

Words field_of(const std::vector<json>& lines, const char* field) {
  Words values;
  for (const json& line : lines) values.push_back(line.at(field).get<std::string>());
  return values;
}

std::string in_default(const std::string& name) { return name + R"({namespace="default"})"; }

std::string dropped_for(const std::string& reason) {
  return R"(weir_mqtt_dropped_messages_total{namespace="default",reason=")" + reason + "\"}";
}

class MqttAdmin : public ::testing::Test {
 protected:
  explicit MqttAdmin(std::size_t nodes = 1) : cluster(nodes, kMonitored) {
    cluster.ok({"stream", "create", "wills", "--bind", "wills/#"});
    for (std::size_t node = 1; node <= nodes; ++node) restart(node);
  }

  void start(std::size_t node) {
    cluster.start(node, {"--mqtt", ports.at(node - 1).address()});
    cluster.process(node).await("MQTT is spoken on");
  }
  void restart(std::size_t node = 1) {
    cluster.stop({node}, SIGKILL);
    start(node);
  }

  /// `weir mqtt` with these arguments, as the user in `environment`.
  [[nodiscard]] Finished mqtt(const Words& arguments) const {
    return finish(*cluster.spawn(Words{"mqtt"} + arguments, environment));
  }
  [[nodiscard]] std::string text(const Words& arguments) const {
    const Finished finished = mqtt(arguments);
    EXPECT_EQ(finished.status, 0) << finished;
    return finished.out;
  }
  [[nodiscard]] std::vector<json> lines(const Words& arguments) const {
    return objects(text(arguments + Words{"--json"}));
  }
  [[nodiscard]] json one(const Words& arguments) const { return lines(arguments).at(0); }
  [[nodiscard]] Words clients(const Words& flags = {}) const {
    return field_of(lines(Words{"sessions"} + flags), "client");
  }
  [[nodiscard]] json counts() const { return one({"update"}).at("counts"); }

  Device online(const Device::Login& login, std::size_t node = 1) {
    Device device(ports.at(node - 1), login);
    if (device.connack() != 0) throw std::runtime_error(login.client + " was refused");
    return device;
  }
  /// Leaves a session whose client is away.
  void abandon(const Device::Login& login, const std::string& filter = "t") {
    Device device = online(login);
    device.subscribe(filter);
    device.leave();
    device.await_close();
    ASSERT_TRUE(eventually([&] {
      return !one({"session", login.client, "--owner", login.user}).at("away_seconds").is_null();
    }));
  }
  /// Likewise for `numbered` clients, without subscriptions. No other client may be connected.
  void abandon_fleet(std::size_t size) {
    for (std::size_t made = 0; made < size;) {
      std::deque<Device> wave;
      while (wave.size() < 100 && made < size) {
        wave.emplace_back(ports[0], Device::Login{numbered(made++)});
      }
      for (Device& device : wave) ASSERT_EQ(device.connack(), 0U);
      for (Device& device : wave) device.leave();
    }
    ASSERT_TRUE(eventually([&] { return counts().at("connected") == 0; }));
  }
  /// Sends "0", "1" and so on to the topic t.
  void publish_numbers(int count) {
    Device sender = online({.client = "sender", .clean = true});
    for (int number = 0; number < count; ++number) sender.publish("t", std::to_string(number));
    sender.leave();
    ASSERT_TRUE(eventually([&] { return clients({"--prefix", "sender"}).empty(); }));
  }

  std::array<ReservedPort, 3> ports;
  Cluster cluster;
  Words environment;
};

TEST_F(MqttAdmin, ANamespaceWithoutASessionStoreIsEmpty) {
  EXPECT_THAT(lines_of(text({"sessions"})), ElementsAre(HasSubstr("CLIENT")));
  EXPECT_THAT(lines({"sessions", "--count", "1"}), IsEmpty());
  EXPECT_EQ(text({"retained"}), "");
  EXPECT_EQ(text({"retained", "#", "--delete"}), "");
  EXPECT_THAT(mqtt({"delete", "--away-for", "1s"}).err, HasSubstr("deleted 0 sessions"));
  EXPECT_EQ(counts().at("sessions"), 0);
  for (const char* command : {"session", "disconnect", "delete"}) {
    expect_refusal(mqtt({command, "nobody"}), 1, "'nobody' has no MQTT session");
  }
  Client client = connect(cluster.client_options());
  EXPECT_EQ(client.find_mqtt_sessions("nobody").error().code, ErrorCode::not_found);
  EXPECT_EQ(client.disconnect_mqtt_session({"nobody"}).error().code, ErrorCode::not_found);
  EXPECT_THAT(must(client.delete_retained({"t"})), IsEmpty());
  EXPECT_THAT(cluster.ok({"status"}), Not(HasSubstr("$mqtt")));
}

TEST_F(MqttAdmin, BadInputIsRefusedWithItsCause) {
  expect_refusal(mqtt({"sessions", "--connected", "--away"}), 2, "excludes");
  expect_refusal(mqtt({"sessions", "--from", "xyz"}), 2, "is not a cursor");
  expect_refusal(mqtt({"sessions", "--count", "0"}), 2, "whole number from 1");
  expect_refusal(mqtt({"delete"}), 2, "CLIENT or --away-for");
  expect_refusal(mqtt({"delete", "a", "--away-for", "1s"}), 2, "excludes");
  expect_refusal(mqtt({"delete", "a", "--prefix", "a"}), 2, "--away-for");
  expect_refusal(mqtt({"retained", "--delete"}), 2, "FILTER");
  expect_refusal(mqtt({"retained", "a/#/b"}), 1, "a/#/b");
  expect_refusal(mqtt({"update", "--max-backlog", "many"}), 2, "whole number");
  expect_refusal(mqtt({"update", "--session-expiry", "1ms"}), 1, "session expiry must be from");
  EXPECT_THAT(cluster.ok({"status"}), Not(HasSubstr("$mqtt")));
  Client client = connect(cluster.client_options());
  EXPECT_EQ(client.mqtt_sessions({.limit = 0}).error().code, ErrorCode::invalid_argument);
  EXPECT_EQ(client.retained_messages({.limit = 1001}).error().code, ErrorCode::invalid_argument);
}

TEST_F(MqttAdmin, ASessionShowsItsBacklogSubscriptionsAndWill) {
  abandon({"away"});
  publish_numbers(3);
  Device here = online({.client = "away-not", .will_topic = "wills/here"});
  here.subscribe("a/+", 2);

  EXPECT_THAT(clients(), ElementsAre("away", "away-not"));
  EXPECT_THAT(clients({"--away"}), ElementsAre("away"));
  EXPECT_THAT(clients({"--connected"}), ElementsAre("away-not"));
  EXPECT_THAT(clients({"--prefix", "away-"}), ElementsAre("away-not"));
  EXPECT_THAT(clients({"--namespace", "elsewhere"}), IsEmpty());
  EXPECT_EQ(one({"session", "away-not"}), json::parse(R"(
      {"client": "away-not", "user": "", "node": 1, "away_seconds": null,
       "expires_in_seconds": null, "backlog": 0, "dropped": 0, "subscription_count": 1,
       "will_topic": "wills/here",
       "subscriptions": [{"filter": "a/+", "qos": 2, "no_local": false,
                          "retain_as_published": false, "identifier": null}]})"));
  EXPECT_THAT(
      lines_of(text({"sessions"})),
      ElementsAre(HasSubstr("CLIENT"), ContainsRegex("^away +- +- +[0-9]+s +never +3 +0 +1$"),
                  ContainsRegex("^away-not +- +1 +- +- +0 +0 +1$")));
  EXPECT_THAT(text({"session", "away-not"}), HasSubstr("FILTER  QOS  OPTIONS\na/+     2    -\n"));
  expect_refusal(mqtt({"session", "awa"}), 1, "has no MQTT session");
}

TEST_F(MqttAdmin, TextThatClientsChoseCannotDriveATerminal) {
  const std::string name = "a\x1b[2J\n\xe2\x80\xae\\";
  const std::string shown = R"(a\x1b[2J\x0a\xe2\x80\xae\\)";
  Device device = online({.client = name, .will_topic = name});
  device.publish(name, name, /*retain=*/true);
  device.subscribe(name + "/x");
  EXPECT_THAT(clients(), ElementsAre(name));
  EXPECT_EQ(text({"retained"}), shown + '\t' + shown + '\n');
  for (const Words& command : {Words{"sessions"}, Words{"session", name}, Words{"delete", name},
                               Words{"retained", "#", "--delete"}}) {
    EXPECT_THAT(text(command), ::testing::AllOf(HasSubstr(shown), Not(HasSubstr("\x1b"))));
  }
  EXPECT_THAT(mqtt({"session", name}).err,
              ::testing::AllOf(HasSubstr("x1b"), Not(HasSubstr("\x1b"))));
}

TEST_F(MqttAdmin, ThousandsOfSessionsAreListedAndDeletedAcrossARestart) {
  constexpr std::size_t kFleet = 2100;
  abandon_fleet(kFleet);
  Words all;
  while (all.size() < kFleet) all.push_back(numbered(all.size()));
  EXPECT_EQ(clients(), all);
  EXPECT_EQ(lines_of(text({"sessions"})).size(), kFleet + 1);

  std::vector<json> first = lines({"sessions", "--count", "1200"});
  ASSERT_EQ(first.size(), 1201U);
  const auto cursor = first.back().at("next").get<std::string>();
  first.pop_back();
  EXPECT_THAT(text({"sessions", "--count", "1200"}),
              ::testing::EndsWith("--from " + cursor + '\n'));
  restart();
  EXPECT_EQ(field_of(first, "client") + clients({"--from", cursor}), all);

  // A cursor skips no session though the count ends among those that the listing leaves out.
  std::deque<Device> back;
  for (const std::size_t number : {5U, 1500U, 1501U}) back.push_back(online({numbered(number)}));
  const std::vector<json> two = lines({"sessions", "--connected", "--count", "2"});
  ASSERT_EQ(two.size(), 3U);
  EXPECT_EQ(two[1].at("client"), "d-1500");
  EXPECT_THAT(clients({"--connected", "--from", two[2].at("next").get<std::string>()}),
              ElementsAre("d-1501"));

  EXPECT_EQ(text({"delete", "--away-for", "1h"}), "");
  ASSERT_TRUE(eventually([&] { return clients({"--away-for", "1s"}).size() == kFleet - 3; }));
  EXPECT_EQ(lines({"delete", "--away-for", "1s", "--prefix", "d-20"}).size(), 100U);
  EXPECT_THAT(mqtt({"delete", "--away-for", "1s"}).err, HasSubstr("deleted 1997 sessions"));
  restart();
  EXPECT_THAT(clients(), ElementsAre("d-0005", "d-1500", "d-1501"));
}

TEST_F(MqttAdmin, DisconnectPublishesTheWillAndKeepsTheSession) {
  Device device = online({.client = "truck", .will_topic = "wills/truck"});
  EXPECT_EQ(text({"disconnect", "truck"}), "truck is disconnected\n");
  device.await_close();
  EXPECT_TRUE(eventually([&] { return cluster.ok({"read", "wills"}) == "gone\n"; }));
  EXPECT_EQ(one({"disconnect", "truck"}).at("outcome"), "already away");
  EXPECT_TRUE(online({"truck"}).resumed());
}

TEST_F(MqttAdmin, DeleteEndsAllTheNamedSessionsOrNone) {
  abandon({"away"});
  abandon({"spared"});
  publish_numbers(2);
  Device here = online({"here"});
  expect_refusal(mqtt({"delete", "away", "mistyped"}), 1, "'mistyped' has no MQTT session");
  EXPECT_EQ(text({"delete", "away", "here"}), "away is deleted\nhere is deleted\n");
  here.await_close();
  EXPECT_THAT(clients(), ElementsAre("spared"));
  EXPECT_EQ(metric(cluster, 1, dropped_for("session_ended")), 2);
  EXPECT_FALSE(online({"away"}).resumed());

  Client client = connect(cluster.client_options());
  const auto deleted = must(client.delete_mqtt_sessions({{"here", ""}, {"spared", ""}}));
  EXPECT_EQ(deleted, std::vector{MqttSessionName{"spared"}});
  EXPECT_EQ(client.disconnect_mqtt_session({"spared"}).error().code, ErrorCode::not_found);
}

TEST_F(MqttAdmin, RetainedMessagesAreListedAndDeletedByFilter) {
  Device device = online({.client = "sender", .v5 = true});
  Words topics;
  while (topics.size() < 1100) {
    topics.push_back("fleet/" + numbered(topics.size()));
    device.publish(topics.back(), "parked", /*retain=*/true);
  }
  device.publish("site/brief", "x", /*retain=*/true, 1);
  device.publish("site/lasting", "\xff", /*retain=*/true, 3600);
  restart();
  EXPECT_EQ(field_of(lines({"retained", "fleet/+"}), "topic"), topics);
  EXPECT_EQ(text({"retained", "+/d-1050"}), "fleet/d-1050\tparked\n");
  ASSERT_TRUE(eventually([&] { return lines({"retained", "site/#"}).size() == 1; }));
  const json lasting = one({"retained", "site/#"});
  EXPECT_EQ(lasting.at("payload_base64"), "/w==");
  EXPECT_EQ(lasting.at("qos"), 1);
  EXPECT_TRUE(lasting.at("expires").is_string());

  EXPECT_EQ(field_of(lines({"retained", "fleet/#", "--delete"}), "topic"), topics);
  restart();
  EXPECT_THAT(field_of(lines({"retained"}), "topic"), ElementsAre("site/lasting"));
  Device late = online({"late"});
  late.subscribe("#");
  EXPECT_EQ(late.receive(), "\xff");
}

TEST_F(MqttAdmin, UpdateKeepsTheLimitThatIsNotGiven) {
  EXPECT_THAT(text({"update"}), ContainsRegex("^max backlog +none\nsession expiry +none\n"));
  EXPECT_EQ(text({"update", "--max-backlog", "7"}), "updated $mqtt\n");
  EXPECT_EQ(one({"update", "--session-expiry", "90d"}).at("name"), "$mqtt");
  EXPECT_THAT(text({"update"}), ContainsRegex("^max backlog +7\nsession expiry +90d\n"));
  EXPECT_TRUE(one({"update", "--namespace", "elsewhere"}).at("max_backlog").is_null());
  cluster.ok({"mqtt", "update", "--max-backlog", "none"});
  EXPECT_THAT(text({"update"}), ContainsRegex("^max backlog +none\nsession expiry +90d\n"));
  cluster.ok({"mqtt", "update", "--session-expiry", "none"});
  EXPECT_TRUE(one({"update"}).at("session_expiry").is_null());
}

TEST_F(MqttAdmin, TheBacklogLimitDropsLaterMessagesAndSaysSoUntilItIsLifted) {
  cluster.ok({"mqtt", "update", "--max-backlog", "3"});
  abandon({"slowpoke"});
  publish_numbers(5);
  EXPECT_EQ(one({"session", "slowpoke"}).at("backlog"), 3);
  EXPECT_EQ(one({"session", "slowpoke"}).at("dropped"), 2);
  EXPECT_THAT(lines_of(cluster.log(1)),
              ::testing::Contains(::testing::AllOf(HasSubstr("dropped"), HasSubstr("slowpoke"))));

  restart();
  publish_numbers(1);
  EXPECT_EQ(counts().at("dropped_at_limit"), 3);
  EXPECT_EQ(metric(cluster, 1, dropped_for("limit")), 3);

  cluster.ok({"mqtt", "update", "--max-backlog", "none"});
  publish_numbers(1);
  Device back = online({"slowpoke"});
  for (const char* payload : {"0", "1", "2", "0"}) EXPECT_EQ(back.receive(), payload);
}

TEST_F(MqttAdmin, TheSessionExpiryEndsAbsentSessionsThatNamedNone) {
  abandon({"forgotten"});
  abandon({.client = "modern", .v5 = true});
  const Device here = online({"here"});
  cluster.ok({"mqtt", "update", "--session-expiry", "1h"});
  ASSERT_TRUE(eventually(
      [&] { return one({"session", "forgotten"}).at("expires_in_seconds").is_number(); }));
  EXPECT_GT(one({"session", "forgotten"}).at("expires_in_seconds"), 3000);

  cluster.ok({"mqtt", "update", "--session-expiry", "500ms"});
  await_metric(cluster, 1, in_default("weir_mqtt_expired_sessions_total"), 1);
  EXPECT_THAT(clients(), ElementsAre("here", "modern"));
  EXPECT_EQ(counts().at("sessions_expired"), 1);
  EXPECT_THAT(cluster.log(1), HasSubstr("has expired"));
  EXPECT_FALSE(online({"forgotten"}).resumed());
}

TEST_F(MqttAdmin, TheLimitsComeBackFromABackupAndCanThenBeChanged) {
  cluster.ok({"mqtt", "update", "--max-backlog", "9"});
  abandon({"slowpoke"});
  cluster.ok({"mqtt", "update", "--max-backlog", "2", "--session-expiry", "30d"});
  const Scratch backup;
  cluster.ok({"backup", backup / "copy"});
  cluster.stop({1}, SIGKILL);
  std::filesystem::remove_all(cluster.data(1));
  cluster.ok({"restore", backup / "copy", "--data", cluster.data(1)});
  start(1);

  EXPECT_THAT(text({"update"}), ContainsRegex("^max backlog +2\nsession expiry +30d\n"));
  publish_numbers(5);
  EXPECT_EQ(one({"session", "slowpoke"}).at("backlog"), 2);
  EXPECT_TRUE(one({"session", "slowpoke"}).at("expires_in_seconds").is_number());
  cluster.ok({"mqtt", "update", "--max-backlog", "4"});
  publish_numbers(5);
  EXPECT_EQ(one({"session", "slowpoke"}).at("backlog"), 4);
}

TEST_F(MqttAdmin, MetricsCountSessionsAndMessagesAndTheManualListsThem) {
  abandon({"away"});
  abandon({.client = "late", .v5 = true}, "brief");
  publish_numbers(4);
  Device here = online({.client = "here", .v5 = true});
  here.publish("kept", "x", /*retain=*/true);
  await_metric(cluster, 1, "weir_mqtt_connections", 1);
  const std::map<std::string, double> samples = metrics(cluster, 1);
  EXPECT_EQ(samples.at("weir_mqtt_all_sessions"), 3);
  EXPECT_EQ(samples.at("weir_mqtt_all_backlog_messages"), 4);
  EXPECT_EQ(samples.at(in_default("weir_mqtt_sessions")), 3);
  EXPECT_EQ(samples.at(in_default("weir_mqtt_connected_sessions")), 1);
  EXPECT_EQ(samples.at(in_default("weir_mqtt_backlog_messages")), 4);
  EXPECT_EQ(samples.at(in_default("weir_mqtt_retained_messages")), 1);
  EXPECT_EQ(samples.at(dropped_for("qos0")), 0);
  EXPECT_EQ(samples.at("weir_mqtt_live_dropped_total"), 0);

  here.publish("brief", "stale", /*retain=*/false, 1);
  here.publish("brief", "fresh");
  std::this_thread::sleep_for(2100ms);
  Device late = online({.client = "late", .v5 = true});
  EXPECT_EQ(late.receive(), "fresh");
  await_metric(cluster, 1, dropped_for("expired"), 1);

  const std::string manual = read_file(source_file("docs/monitoring.md"));
  const std::string page = get(cluster, 1, "/metrics").body;
  const std::regex type("# TYPE (weir_mqtt\\w+)");
  for (std::sregex_iterator each(page.begin(), page.end(), type), end; each != end; ++each) {
    EXPECT_THAT(manual, HasSubstr("`" + each->str(1)));
  }
  const std::string promtool = source_file("build/deps/promtool");
  if (!std::filesystem::exists(promtool)) GTEST_SKIP() << "tools/setup has not unpacked promtool";
  Child check({promtool, "check", "metrics"});
  check.send(page);
  EXPECT_EQ(check.wait(), 0) << check.err();
}

TEST_F(MqttAdmin, ASubscriberThatDoesNotReadHasItsLostMessagesOfQos0Counted) {
  Device stalled = online({.client = "stalled", .clean = true});
  stalled.subscribe("t", 0);
  Device sender = online({.client = "sender", .clean = true});
  const std::string payload(std::size_t{256} << 10U, 'x');
  EXPECT_TRUE(eventually([&] {
    for (int sent = 0; sent < 16; ++sent) sender.publish_at_most_once("t", payload);
    return metric(cluster, 1, "weir_mqtt_live_dropped_total") > 0;
  }));
}

class MqttAdminOnThreeNodes : public MqttAdmin {
 protected:
  MqttAdminOnThreeNodes() : MqttAdmin(3) {}

  /// Those of these nodes that report the session store.
  [[nodiscard]] std::vector<std::size_t> reporters(std::vector<std::size_t> nodes) const {
    std::erase_if(nodes, [&](std::size_t node) {
      return !metrics(cluster, node).contains(in_default("weir_mqtt_sessions"));
    });
    return nodes;
  }
};

TEST_F(MqttAdminOnThreeNodes, TheLeaderReportsTheStoreAndAnyNodesClientCanBeDisconnected) {
  await_ready(cluster, {1, 2, 3});
  for (std::size_t node = 1; node <= 3; ++node) {
    Device device = online({numbered(node)}, node);
    EXPECT_EQ(one({"session", numbered(node)}).at("node"), node);
    cluster.ok({"mqtt", "disconnect", numbered(node)});
    device.await_close();
  }
  std::vector<std::size_t> nodes{1, 2, 3};
  std::vector<std::size_t> leaders;
  ASSERT_TRUE(eventually([&] { return (leaders = reporters(nodes)).size() == 1; }));
  cluster.stop(leaders, SIGKILL);
  std::erase(nodes, leaders.front());
  EXPECT_THAT(clients({"--away"}), ElementsAre("d-0001", "d-0002", "d-0003"));
  ASSERT_TRUE(eventually([&] { return (leaders = reporters(nodes)).size() == 1; }));
  EXPECT_EQ(metric(cluster, leaders.front(), in_default("weir_mqtt_sessions")), 3);
}

/// Root administers the cluster, and boss the namespace. Ann and bob publish and consume there, and
/// the outsider administers another.
class MqttAdminWithUsers : public MqttAdmin {
 protected:
  MqttAdminWithUsers() {
    cluster.ok({"user", "add", "root", "--admin"}, "secret");
    Client root = client_of("root");
    for (const User& user : std::vector<User>{
             {.name = "boss", .grants = {{Right::admin, "default"}}},
             {.name = "ann", .grants = {{Right::publish, "default"}, {Right::consume, "default"}}},
             {.name = "bob", .grants = {{Right::publish, "default"}, {Right::consume, "default"}}},
             {.name = "outsider", .home = "other", .grants = {{Right::admin, "other"}}}}) {
      EXPECT_TRUE(root.add_user(user, "secret")) << user.name;
    }
    become("boss");
  }

  void become(const std::string& user) {
    environment = {"WEIR_USER=" + user, "WEIR_PASSWORD=secret", "WEIR_NAMESPACE=default"};
  }
  [[nodiscard]] Client client_of(const std::string& user) const {
    ClientOptions options = cluster.client_options();
    options.user = user;
    options.password = "secret";
    return connect(options);
  }
};

TEST_F(MqttAdminWithUsers, AClientIdThatSeveralUsersHaveNeedsItsOwner) {
  abandon({"truck", "ann"});
  Device bobs = online({"truck", "bob"});
  EXPECT_THAT(field_of(lines({"sessions"}), "user"), ElementsAre("ann", "bob"));
  EXPECT_THAT(field_of(lines({"sessions", "--owner", "bob"}), "user"), ElementsAre("bob"));
  for (const char* command : {"session", "disconnect", "delete"}) {
    expect_refusal(mqtt({command, "truck"}), 1, "choose one with --owner: 'ann', 'bob'");
    expect_refusal(mqtt({command, "truck", "--owner", "eve"}), 1, "'eve' has no MQTT session");
  }
  EXPECT_EQ(text({"delete", "truck", "--owner", "ann"}), "truck of ann is deleted\n");
  bobs.publish("t", "still connected");
  EXPECT_EQ(one({"session", "truck"}).at("user"), "bob");
}

TEST_F(MqttAdminWithUsers, OnlyAnAdministratorOfTheNamespaceReachesItsSessionStore) {
  abandon({"truck", "ann"});
  online({.client = "sender", .user = "ann", .clean = true}).publish("r", "kept", /*retain=*/true);
  for (const char* user : {"ann", "outsider"}) {
    become(user);
    for (const Words& command : {Words{"sessions"}, Words{"session", "truck"}, Words{"retained"},
                                 Words{"update"}, Words{"update", "--max-backlog", "1"}}) {
      expect_refusal(mqtt(command), 1, "admin in the namespace 'default'");
    }
  }
  // The commands look before they act, so only these calls get as far as a step.
  Client ann = client_of("ann");
  EXPECT_EQ(ann.disconnect_mqtt_session({"truck", "ann"}).error().code, ErrorCode::denied);
  EXPECT_EQ(ann.delete_mqtt_sessions({{"truck", "ann"}}).error().code, ErrorCode::denied);
  EXPECT_EQ(ann.delete_retained({"r"}).error().code, ErrorCode::denied);

  // A native publish needs no more than it did.
  only_copy(ann.publish({.topic = "t", .payload = "native"}).get(), "$mqtt");
  become("boss");
  EXPECT_EQ(one({"session", "truck"}).at("backlog"), 1);
  EXPECT_EQ(text({"retained"}), "r\tkept\n");
  EXPECT_TRUE(one({"update"}).at("max_backlog").is_null());
}

TEST_F(MqttAdminWithUsers, MetricsNameANamespaceOnlyToItsUsersAndCountRefusals) {
  abandon({"truck", "ann"});
  EXPECT_EQ(metric(cluster, 1, "weir_mqtt_all_sessions"), 1);
  const auto page_for = [&](const std::string& login) {
    return http(cluster, 1, "GET /metrics HTTP/1.1\r\nAuthorization: Basic " + login + "\r\n\r\n");
  };
  const auto named = HasSubstr(in_default("weir_mqtt_sessions") + " 1");
  EXPECT_THAT(get(cluster, 1, "/metrics").body, Not(HasSubstr("namespace=")));
  // ann:secret and outsider:secret.
  EXPECT_THAT(page_for("YW5uOnNlY3JldA==").body, named);
  const HttpReply outside = page_for("b3V0c2lkZXI6c2VjcmV0");
  EXPECT_EQ(outside.status, 200);
  EXPECT_THAT(outside.body, Not(named));

  const auto refusals = [&] {
    double sum = 0;
    for (const auto& [name, value] : metrics(cluster, 1)) {
      if (name.starts_with("weir_mqtt_refusals_total{reason=")) sum += value;
    }
    return sum;
  };
  const double before = refusals();
  EXPECT_NE(Device(ports[0], {"truck", "stranger"}).connack(), 0U);
  EXPECT_EQ(refusals(), before + 1);
}

}  // namespace
}  // namespace weir::test
