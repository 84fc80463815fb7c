// Other people's MQTT clients, against real nodes.

#include <gmock/gmock.h>

#include <array>
#include <csignal>

#include "tests/process/cluster.h"

namespace weir::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// The parameter is the protocol level.
class MqttClients : public ::testing::TestWithParam<int> {
 protected:
  void start(std::size_t nodes, const Authority* authority = nullptr) {
    cluster.emplace(nodes, Words(), authority);
    cluster->ok({"stream", "create", "log", "--bind", "#"});
    for (std::size_t node = 1; node <= nodes; ++node) {
      cluster->stop({node}, SIGKILL);
      cluster->start(node, {"--mqtt", ports.at(node - 1).address()});
    }
  }

  [[nodiscard]] std::string port(std::size_t node) const {
    return std::to_string(ports.at(node - 1).number());
  }

  /// `program` is "pub" or "sub".
  [[nodiscard]] Words mosquitto(const std::string& program, std::size_t node,
                                const Words& arguments) const {
    return Words{"/usr/bin/stdbuf",
                 "-oL",
                 "/usr/bin/mosquitto_" + program,
                 "-h",
                 "127.0.0.1",
                 "-p",
                 port(node),
                 "-V",
                 v5() ? "5" : (GetParam() == 4 ? "311" : "31")} +
           arguments;
  }

  static Finished run(const Words& command, std::string_view input = "") {
    Child child(command, {"NODE_PATH=/usr/share/nodejs", "LC_ALL=C.UTF-8"});
    child.send(input);
    return finish(child);
  }

  static Words lines(const Words& command, std::string_view input = "") {
    const Finished finished = run(command, input);
    EXPECT_EQ(finished.status, 0) << finished;
    return lines_of(finished.out);
  }

  [[nodiscard]] Words script(const std::string& interpreter, const std::string& name) const {
    return lines({interpreter, source_file("tests/process/" + name), std::to_string(GetParam()),
                  port(1), port(2)});
  }

  [[nodiscard]] Words logged() const { return lines_of(cluster->ok({"read", "log"})); }
  /// A message of QoS 0 has no place in the order of the others.
  void expect_logged(const std::string& at_qos0, const Words& in_order) const {
    EXPECT_TRUE(eventually([&] { return logged().size() == in_order.size() + 1; }));
    Words all = logged();
    EXPECT_EQ(std::erase(all, at_qos0), 1);
    EXPECT_EQ(all, in_order);
  }
  static bool v5() { return GetParam() == 5; }

  std::array<ReservedPort, 3> ports;
  std::optional<Cluster> cluster;
};

INSTANTIATE_TEST_SUITE_P(Level, MqttClients, ::testing::Values(4, 5),
                         ::testing::PrintToStringParamName());

TEST_P(MqttClients, MosquittosToolsPublishSubscribeAndWorkAQueue) {
  start(1);
  cluster->ok({"queue", "create", "jobs", "--bind", "t/2"});
  Child subscriber(
      mosquitto("sub", 1, {"-t", "t/#", "-q", "2", "-C", "4", "-d", "-F", "got %t %q %p"}));
  subscriber.await("Subscribed");
  for (const std::string qos : {"0", "1", "2"}) {
    lines(mosquitto("pub", 1, {"-t", "t/" + qos, "-q", qos, "-m", "m" + qos}));
    subscriber.await("got t/" + qos + " " + qos + " m" + qos);
  }
  cluster->ok({"publish", "t/native", "n"});
  EXPECT_THAT(finish(subscriber).out, HasSubstr("got t/native 2 n"));
  expect_logged("m0", {"m1", "m2", "n"});

  Child worker(mosquitto("sub", 1, {"-t", "$queue/jobs", "-q", "1"}));
  worker.await("m2");
  Client client = connect(cluster->client_options());
  EXPECT_TRUE(eventually([&] { return must(client.queue_counts("jobs")).acknowledged == 1; }));
}

TEST_P(MqttClients, ASessionGoesOnAtAnotherNodeAfterAKill) {
  start(3);
  const Words session{"-t", "t", "-q", "2", "-c", "-i", "keeper"};
  lines(mosquitto("sub", 1, session + Words{"-E"}));
  std::string sent;
  for (int number = 0; number < 200; ++number) sent += std::to_string(number) + "\n";
  lines(mosquitto("pub", 1, {"-t", "t", "-q", "2", "-l", "-c", "-i", "sender"}), sent);
  cluster->stop({1}, SIGKILL);
  EXPECT_EQ(lines(mosquitto("sub", 2, session + Words{"-C", "200"})), lines_of(sent));
  EXPECT_EQ(logged(), lines_of(sent));
}

TEST_P(MqttClients, PahoKeepsItsSessionAcrossNodes) {
  start(2);
  const std::string property = v5() ? " from paho" : "";
  EXPECT_THAT(script("/usr/bin/python3", "mqtt_paho.py"),
              ElementsAre("reader present 0", "writer present 0", "reader present 1",
                          "paho/时间 qos 1 1" + property, "paho/时间 qos 2 2" + property));
  Client client = connect(cluster->client_options());
  const std::vector<StoredMessage> stored = read_partition(client, "log", 0);
  ASSERT_EQ(stored.size(), 2);
  EXPECT_EQ(stored[1].message.payload, "qos 2");
  EXPECT_EQ(stored[1].message.headers, std::vector<Header>(v5() ? 1 : 0, {"from", "paho"}));
}

TEST_P(MqttClients, MqttJsGetsRetainedMessagesEachQosAndAWill) {
  start(2);
  const std::string type = v5() ? " false text/plain" : " false -";
  // It reports a message of QoS 2 only once that has been released.
  EXPECT_THAT(script("/usr/bin/node", "mqtt_node.js"),
              ::testing::UnorderedElementsAre("js/kept kept 1 true -", "js/live qos 0 0" + type,
                                              "js/live qos 1 1" + type, "js/live qos 2 2" + type,
                                              "js/will gone 1 false -"));
  expect_logged("qos 0", {"kept", "qos 1", "qos 2", "gone"});
}

TEST_P(MqttClients, OverTlsAUserIsKnownByCertificateOrPassword) {
  const Authority authority;
  start(2, &authority);
  cluster->ok({"user", "add", "root", "--admin", "--no-password"});
  cluster->ok({"user", "add", "app", "--allow", "publish:default:app/#"}, "secret\n");
  // A node's certificate names no host.
  const Words publish{"--cafile", authority.path("ca.pem"), "--insecure", "-q", "1", "-t", "app/x"};
  const TlsOptions app = authority.files("app");
  lines(mosquitto("pub", 1,
                  publish + Words{"-m", "certified", "--cert", app.certificate, "--key", app.key}));
  lines(mosquitto("pub", 2, publish + Words{"-m", "password", "-u", "app", "-P", "secret"}));
  EXPECT_THAT(run(mosquitto("pub", 1, publish + Words{"-m", "x", "-u", "app", "-P", "wrong"})).err,
              ::testing::ContainsRegex("[Bb]ad [Uu]ser"));
  EXPECT_THAT(run(mosquitto("pub", 1, publish + Words{"-m", "x"})).err,
              ::testing::ContainsRegex("[Nn]ot authori"));
  EXPECT_NE(run(mosquitto("pub", 1, {"-t", "app/x", "-q", "1", "-m", "plain"})).status, 0);
  EXPECT_THAT(logged(), ElementsAre("certified", "password"));
}

class MqttOldClients : public MqttClients {};
INSTANTIATE_TEST_SUITE_P(Level, MqttOldClients, ::testing::Values(3),
                         ::testing::PrintToStringParamName());

TEST_P(MqttOldClients, MosquittosToolsKeepASession) {
  start(1);
  const Words session{"-t", "t", "-q", "2", "-c", "-i", "keeper"};
  lines(mosquitto("sub", 1, session + Words{"-E"}));
  for (const std::string qos : {"1", "2"}) {
    lines(mosquitto("pub", 1, {"-t", "t", "-q", qos, "-m", "m" + qos}));
  }
  EXPECT_THAT(lines(mosquitto("sub", 1, session + Words{"-C", "2"})), ElementsAre("m1", "m2"));
}

class MqttOperation : public MqttClients {};
INSTANTIATE_TEST_SUITE_P(Level, MqttOperation, ::testing::Values(5),
                         ::testing::PrintToStringParamName());

TEST_P(MqttOperation, AnAddressBeyondLoopbackNeedsTlsAndOneInUseIsNamed) {
  expect_refusal(run(weir_command({"serve", "--check", "--mqtt", "0.0.0.0:1883"})), 2,
                 "0.0.0.0:1883 is not a loopback address");
  start(1);
  const ReservedPort other;
  expect_refusal(
      run(weir_command({"serve", "--listen", other.address(), "--mqtt", ports[0].address()})), 1,
      "cannot listen on " + ports[0].address());
}

TEST_P(MqttOperation, SessionsAndRetainedMessagesComeBackFromABackup) {
  start(1);
  const Words session{"-t", "t", "-q", "1", "-c", "-i", "keeper"};
  lines(mosquitto("sub", 1, session + Words{"-E"}));
  lines(mosquitto("pub", 1, {"-t", "t", "-q", "1", "-m", "waiting"}));
  lines(mosquitto("pub", 1, {"-t", "r", "-q", "1", "-m", "kept", "-r"}));
  const Scratch backup;
  cluster->ok({"backup", backup / "copy"});
  EXPECT_EQ(cluster->stop({1}, SIGTERM), 0);
  std::filesystem::remove_all(cluster->data(1));
  lines(weir_command({"restore", backup / "copy", "--data", cluster->data(1)}));
  cluster->start(1, {"--mqtt", ports[0].address()});
  EXPECT_THAT(lines(mosquitto("sub", 1, session + Words{"-t", "r", "-C", "2"})),
              ElementsAre("waiting", "kept"));
}

}  // namespace
}  // namespace weir::test
