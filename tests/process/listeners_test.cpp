// The front ends' listeners on real nodes: their schemes, their TLS and its reloading.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <regex>

#include "tests/mqtt/web_frames.h"
#include "tests/process/cluster.h"

namespace weir::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Listeners : public ::testing::Test {
 protected:
  static Finished run(const Words& command) {
    Child child(command, {"NODE_PATH=/usr/share/nodejs"});
    return finish(child);
  }
  static Finished check(const Words& flags) {
    return run(weir_command(Words{"serve", "--check"} + flags));
  }
  static void expect_success(const Finished& finished) {
    EXPECT_EQ(finished.status, 0) << finished;
  }

  static Words mosquitto(const std::string& program, const ReservedPort& port, const Words& more) {
    return Words{"/usr/bin/stdbuf",
                 "-oL",
                 "/usr/bin/mosquitto_" + program,
                 "-h",
                 "127.0.0.1",
                 "-p",
                 std::to_string(port.number()),
                 "-q",
                 "1"} +
           more;
  }
  static Finished publish(const ReservedPort& port, const std::string& payload,
                          const Words& more = {}) {
    return run(mosquitto("pub", port, Words{"-t", "t", "-m", payload} + more));
  }
  /// The handshake must verify the server against `ca`.
  static Finished shake_hands(const ReservedPort& port, const std::string& ca,
                              const Words& more = {}) {
    return run(Words{"/usr/bin/openssl", "s_client", "-brief", "-verify_return_error", "-CAfile",
                     ca, "-connect", port.address()} +
               more);
  }

  /// Makes NAME.pem and NAME.key for 127.0.0.1, or with `is_authority` for signing others.
  static void issue(const Authority& by, const std::string& name, const std::string& common_name,
                    const std::string& issuer = "ca", bool is_authority = false) {
    by.shell(fmt::format(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={1} "
        "-keyout {0}.key -out {0}.pem -CA {2}.pem -CAkey {2}.key "
        "-addext basicConstraints=critical,CA:{3} -addext subjectAltName=IP:127.0.0.1",
        name, common_name, issuer, is_authority ? "TRUE" : "FALSE"));
  }
  Words public_flags() const {
    issue(outsider, "host", "broker.example");
    return {"--public-tls-cert", outsider.path("host.pem"), "--public-tls-key",
            outsider.path("host.key")};
  }

  std::array<ReservedPort, 4> ports;
  /// The cluster's authority, and a public one.
  Authority authority;
  Authority outsider;
};

TEST_F(Listeners, AllFourSchemesServeOneFrontEndWithOnlyAPublicCertificate) {
  const Words urls{"mqtt://" + ports[0].address(), "mqtts://" + ports[1].address(),
                   "ws://" + ports[2].address(), "wss://" + ports[3].address()};
  Words flags = public_flags();
  for (const std::string& url : urls) flags = flags + Words{"--mqtt", url};
  const Cluster cluster(1, flags);
  for (const std::string& url : urls) {
    EXPECT_THAT(cluster.log(1), HasSubstr("MQTT is spoken on " + url + "\n"));
  }
  const Finished finished = run(Words{"/usr/bin/node", source_file("tests/process/mqtt_schemes.js"),
                                      outsider.path("ca.pem")} +
                                urls);
  expect_success(finished);
  EXPECT_THAT(lines_of(finished.out),
              ::testing::AllOf(::testing::SizeIs(4), ::testing::Each("mqtt mqtts ws wss")));
}

TEST_F(Listeners, TheSettingsTakeAListOrOneTextAndNameEachMistake) {
  const Scratch folder;
  const auto from_file = [&](const std::string& text) {
    write_file(folder / "weir.toml", text);
    return check({"--config", folder / "weir.toml"}).out;
  };
  EXPECT_THAT(from_file("mqtt = '127.0.0.1:1883'"), HasSubstr("mqtt = \"127.0.0.1:1883\"\n"));
  const std::string printed = from_file(
      "mqtt = ['127.0.0.1:1883', 'ws://[::1]:8083']\nmqtt-origin = ['https://a.example']\n"
      "mqtt-max-in-flight = 5\ndata = 'data'");
  EXPECT_THAT(printed, HasSubstr("mqtt = \"127.0.0.1:1883,ws://[::1]:8083\"\n"));
  EXPECT_THAT(printed, HasSubstr("mqtt-max-in-flight = \"5\"\n"));
  EXPECT_EQ(from_file(printed), printed);

  const Words tls = public_flags();
  expect_success(check(tls + Words{"--mqtt", "wss://0.0.0.0:1", "--kafka", "0.0.0.0:2"}));
  expect_success(check({"--mqtt", "ws://0.0.0.0:1", "--insecure"}));
  for (const auto& [flags, cause] : std::vector<std::pair<Words, std::string>>{
           {{"--mqtt", "http://127.0.0.1:1"}, "is not mqtt, mqtts, ws or wss"},
           {{"--mqtt", "ws://127.0.0.1:1/mqtt"}, "has a path"},
           {{"--mqtt", "wss://127.0.0.1:1"}, "wss://127.0.0.1:1 needs a certificate"},
           {tls + Words{"--mqtt", "127.0.0.1:1", "--mqtt", "ws://0.0.0.0:2"},
            "0.0.0.0:2 is not a loopback address"},
           {tls + Words{"--listen", "0.0.0.0:3"}, "0.0.0.0:3 is not a loopback address"},
           {{"--mqtt", "127.0.0.1:1", "--mqtt-origin", "*"}, "--mqtt-origin needs"},
           {{"--mqtt-origin", "https://a.example/"}, "has no path"},
           {{"--mqtt-max-in-flight", "1025"}, "--mqtt-max-in-flight"},
           {{tls[0], tls[1]}, "go together"},
           {{tls[0], tls[1], tls[2], outsider.path("app.key")}, "is not the key"}}) {
    expect_refusal(check(flags), 2, cause);
  }
}

TEST_F(Listeners, AnotherSitesPageNeedsAUserOrToBeListed) {
  const Cluster cluster(
      1, {"--mqtt", "ws://" + ports[0].address(), "--mqtt-origin", "https://app.example"});
  cluster.ok({"stream", "create", "log", "--bind", "t"});
  const auto status_for = [&](const std::string& origin) {
    const real::Descriptor socket = ports[0].dial();
    const std::string request = web::upgrade("Origin: " + origin + "\r\n");
    checked(::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL), "send");
    std::string start(12, '\0');
    checked(::recv(socket.get(), start.data(), start.size(), MSG_WAITALL), "recv");
    return start.substr(9);
  };
  EXPECT_EQ(status_for("https://app.example"), "101");
  EXPECT_EQ(status_for("https://other.example"), "403");
  EXPECT_TRUE(
      eventually([&] { return cluster.log(1).find("other.example") != std::string::npos; }));
  cluster.ok({"user", "add", "root", "--admin"}, "secret");
  EXPECT_TRUE(eventually([&] { return status_for("https://other.example") == "101"; }));
}

TEST_F(Listeners, MqttAndKafkaTakeTls12AndTheNodesOwnPortDoesNot) {
  const Cluster cluster(1, {"--mqtt", ports[0].address(), "--kafka", ports[1].address()},
                        &authority);
  const std::string ca = authority.path("ca.pem");
  for (const ReservedPort* port : {&ports[0], &ports[1]}) {
    EXPECT_THAT(shake_hands(*port, ca, {"-tls1_2"}).err, HasSubstr("Protocol version: TLSv1.2"));
    EXPECT_THAT(shake_hands(*port, ca).err, HasSubstr("Protocol version: TLSv1.3"));
  }
  EXPECT_THAT(shake_hands(cluster.port(1), ca, {"-tls1_2"}).err,
              HasSubstr("alert protocol version"));
}

TEST_F(Listeners, APublicCertificateIsShownToClientsWhileNodesKeepTheirOwn) {
  Cluster cluster(2, public_flags(), &authority);
  cluster.ok({"stream", "create", "log", "--bind", "t"});
  cluster.ok({"user", "add", "root", "--admin", "--no-password"});
  const Words as_root{"--cafile", outsider.path("ca.pem"),   "--cert", authority.path("root.pem"),
                      "--key",    authority.path("root.key")};
  // One of the two front ends must dial the other node.
  for (const std::size_t node : {1, 2}) {
    cluster.stop({node}, SIGTERM);
    cluster.start(
        node, {"--mqtt", ports.at(node).address(), "--kafka", ports[node == 1 ? 0 : 3].address()});
  }
  expect_success(publish(ports[1], "first", as_root));
  expect_success(publish(ports[2], "second", as_root));
  EXPECT_THAT(lines_of(cluster.ok({"read", "log"})), ElementsAre("first", "second"));
  EXPECT_THAT(shake_hands(ports[0], outsider.path("ca.pem")).err, HasSubstr("broker.example"));
  // The public authority vouches for no user.
  EXPECT_NE(publish(ports[1], "x",
                    {"--cafile", outsider.path("ca.pem"), "--cert", outsider.path("root.pem"),
                     "--key", outsider.path("root.key")})
                .status,
            0);
}

TEST_F(Listeners, AnIntermediateAuthorityIsTrustedAndItsRootIsNot) {
  issue(authority, "middle", "middle", "ca", /*is_authority=*/true);
  issue(authority, "node-1", "node-1", "middle");
  issue(authority, "root", "root", "middle");
  authority.shell("mv ca.pem top.pem; cp middle.pem ca.pem");
  const Cluster cluster(1, {"--mqtt", ports[0].address()}, &authority);
  cluster.ok({"stream", "create", "log", "--bind", "t"});
  const auto as = [&](const std::string& name) {
    return Words{"--cafile", authority.path("top.pem"),    "--cert", authority.path(name + ".pem"),
                 "--key",    authority.path(name + ".key")};
  };
  expect_success(publish(ports[0], "below the intermediate", as("root")));
  EXPECT_NE(publish(ports[0], "beside it", as("app")).status, 0);
  EXPECT_THAT(lines_of(cluster.ok({"read", "log"})), ElementsAre("below the intermediate"));
}

TEST_F(Listeners, SighupReloadsEveryFileKeepsConnectionsAndSurvivesABadFile) {
  Cluster cluster(1, public_flags() + Words{"--mqtt", ports[0].address()}, &authority);
  const std::string public_ca = outsider.path("ca.pem");
  Child subscriber(mosquitto("sub", ports[0], {"--cafile", public_ca, "-t", "t", "-d"}));
  subscriber.await("Subscribed");

  issue(outsider, "host", "renewed.example");
  const Authority successor;
  authority.shell(fmt::format("cp {}/* .", successor.path(".")));
  cluster.process(1).signal(SIGHUP);
  cluster.process(1).await("reloaded the certificates");
  EXPECT_THAT(shake_hands(ports[0], public_ca).err, HasSubstr("renewed.example"));
  // The command now trusts the successor alone, and shows a certificate from it.
  cluster.ok({"stream", "create", "log", "--bind", "t"});

  write_file(outsider.path("host.key"), "half a file");
  cluster.process(1).signal(SIGHUP);
  cluster.process(1).await("host.key holds no private key");
  expect_success(publish(ports[0], "still here", {"--cafile", public_ca}));
  subscriber.await("still here");
  EXPECT_THAT(lines_of(subscriber.out()),
              ::testing::Contains(HasSubstr("received CONNACK")).Times(1));
}

TEST_F(Listeners, SighupDoesNotEndANodeWithoutTls) {
  Cluster cluster;
  cluster.process(1).signal(SIGHUP);
  cluster.process(1).await("no certificates to reload");
  cluster.ok({"status"});
}

TEST_F(Listeners, TcpProbesAnIdleClientWithinTwoMinutes) {
  const Cluster cluster(1, {"--mqtt", ports[0].address()});
  const real::Descriptor client = ports[0].dial();
  // An established socket on the node's port, whose timer is of kind 2: keep-alive.
  const std::regex row(fmt::format(R"(: \w+:{:04X} \S+ 01 \S+ 02:(\w+))", ports[0].number()));
  std::string table;
  std::smatch found;
  ASSERT_TRUE(eventually(
      [&] {
        table = run({"/bin/cat", "/proc/net/tcp"}).out;
        return std::regex_search(table, found, row);
      },
      std::chrono::seconds(8)));
  const long hundredths = std::stol(found[1], nullptr, 16);
  EXPECT_GT(hundredths, 100 * 100);
  EXPECT_LE(hundredths, 121 * 100);
}

TEST_F(Listeners, MosquittoBridgesBothWaysWithItsDefaults) {
  const ReservedPort& ours = ports[0];
  const ReservedPort& theirs = ports[1];
  const Cluster cluster(1, {"--mqtt", ours.address()});
  const auto retain = [](const ReservedPort& port, const std::string& topic) {
    expect_success(run(mosquitto("pub", port, {"-t", topic, "-m", "kept", "-r"})));
  };
  retain(ours, "t/ready");
  const Scratch folder;
  write_file(folder / "mosquitto.conf",
             fmt::format("listener {} 127.0.0.1\nallow_anonymous true\n"
                         "connection weir\naddress {}\ntopic t/# both 1\n",
                         theirs.number(), ours.address()));
  Child broker({"/usr/sbin/mosquitto", "-c", folder / "mosquitto.conf"});
  broker.await(" running");

  const Words watch{"-t", "t/#", "-F", "%t"};
  Child at_ours(mosquitto("sub", ours, watch));
  Child at_theirs(mosquitto("sub", theirs, watch));
  // Each step is seen on both sides before the next, so an echo would come before the last.
  const auto await_both = [&](const std::string& topic) {
    at_ours.await(topic);
    at_theirs.await(topic);
  };
  await_both("t/ready");
  const Words topics{"t/ready", "t/from-weir", "t/from-mosquitto", "t/last-from-weir",
                     "t/last-from-mosquitto"};
  for (std::size_t step = 1; step < topics.size(); ++step) {
    retain(step % 2 == 1 ? ours : theirs, topics[step]);
    await_both(topics[step]);
  }
  EXPECT_EQ(lines_of(at_ours.out()), topics);
  EXPECT_EQ(lines_of(at_theirs.out()), topics);
  const auto retained = [](const ReservedPort& port, const std::string& topic) {
    return run(mosquitto("sub", port, {"-t", topic, "-C", "1", "-W", "30", "-F", "%r %p"})).out;
  };
  EXPECT_EQ(retained(theirs, "t/from-weir"), "1 kept\n");
  EXPECT_EQ(retained(ours, "t/from-mosquitto"), "1 kept\n");
}

}  // namespace
}  // namespace weir::test
