#include <gmock/gmock.h>

#include <csignal>

#include "core/node/node.h"
#include "real/disk.h"
#include "real/tls.h"
#include "tests/process/cluster.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;

/// Three nodes with TLS. Commands run as root unless they name other files.
class Secured : public ::testing::Test {
 protected:
  Secured() { cluster.ok({"stream", "create", "log", "--bind", "#"}); }

  Finished run_with(const Words& flags, const Words& arguments,
                    const Words& environment = {}) const {
    Child child(weir_command(arguments + flags +
                             Words{"--server", cluster.port(1).address(), "--timeout", "10s"}),
                environment);
    return finish(child);
  }

  Finished with_password(const std::string& user, const std::string& password,
                         const Words& arguments) const {
    return run_with(tls_flags({authority.path("ca.pem")}), arguments,
                    {"WEIR_USER=" + user, "WEIR_PASSWORD=" + password});
  }

  void await_log(std::size_t node, std::string_view text) const {
    EXPECT_TRUE(eventually([&] { return cluster.log(node).find(text) != std::string::npos; }))
        << text;
  }

  Authority authority;
  Cluster cluster{3, {}, &authority};
};

TEST_F(Secured, MessagesAndHandoffsTravelOverTls) {
  const std::string large(3 << 20, 'x');
  cluster.ok({"publish", "t", "--file", "-"}, large);
  cluster.ok({"handoff", "log", "0", "--to", "2"});
  Client client = connect(cluster.client_options());
  EXPECT_TRUE(read_partition(client, "log", 0).at(0).message.payload == large);
}

TEST_F(Secured, AStrangersCertificateIsRefusedByEitherSide) {
  const Authority stranger;
  TlsOptions files = stranger.files("root");
  expect_refusal(run_with(tls_flags(files), {"publish", "t", "x"}), 1,
                 "not signed by the trusted authority");
  files.ca = authority.path("ca.pem");
  expect_refusal(run_with(tls_flags(files), {"publish", "t", "x"}), 1, "refused our certificate");
  await_log(1, "for 'root', is not signed by the trusted authority");
  EXPECT_EQ(cluster.ok({"read", "log"}), "");
}

TEST_F(Secured, PlainTextAndTlsTellEachOtherApart) {
  expect_refusal(run_with({}, {"stream", "list"}), 1, "--tls-ca");
  await_log(1, "does not speak TLS");
  const Cluster plain;
  expect_refusal(
      plain.run(Words{"stream", "list", "--timeout", "10s"} + tls_flags(authority.files("root"))),
      1, "does not speak TLS");
}

TEST_F(Secured, ANodeDoesNotStartWithAnotherNodesCertificate) {
  expect_refusal(
      cluster.run(Words{"serve", "--check", "--node", "3"} + tls_flags(authority.files("node-2"))),
      2, "'node-3'");
}

TEST_F(Secured, PeersRefuseANodeThatShowsAnotherNodesCertificate) {
  cluster.stop({3}, SIGTERM);
  // `weir serve` would not even start like this, so the node runs in this process.
  real::Loop loop;
  const Environment plain = loop.environment();
  const auto disk = must(real::open_disk(loop, cluster.data(3)));
  const auto tls =
      real::make_tls_network(plain, must(real::Credentials::load(authority.files("node-2"))));
  node::NodeConfig config{
      .id = NodeId(3), .listen = cluster.port(3).address(), .peers_prove_identity = true};
  for (const std::size_t peer : {1, 2, 3})
    config.peers.push_back({NodeId(peer), cluster.port(peer).address()});
  const node::Node impostor({plain.clock, *tls, plain.random, plain.tasks}, *disk, config, {},
                            {[](const std::string&) {}, [](const Error&) {}});
  EXPECT_TRUE(eventually([&] {
    plain.clock.after(std::chrono::milliseconds(50), [&] { loop.stop(); });
    loop.run();
    return cluster.log(1).find("node-2") != std::string::npos;
  }));
}

TEST_F(Secured, ANodeOfAnotherClusterIsRefusedThoughItsCertificateIsGood) {
  Cluster other(3, {}, &authority);
  other.ok({"stream", "create", "theirs", "--bind", "#"});
  other.stop({3}, SIGTERM);
  cluster.stop({3}, SIGTERM);
  expect_refusal(cluster.run(cluster.serve_arguments(3, other.data(3))), 1, "cluster");
  cluster.ok({"publish", "t", "ours"});
  EXPECT_EQ(cluster.ok({"read", "log"}), "ours\n");
}

TEST_F(Secured, AWrongPasswordAnUnknownUserAndNoUserAreRefused) {
  cluster.ok({"user", "add", "root", "--admin", "--no-password"});
  cluster.ok({"user", "add", "other", "--allow", "publish"}, "sésame ouvre\r\n");
  EXPECT_EQ(with_password("other", "sésame ouvre", {"publish", "t", "right"}).status, 0);
  expect_refusal(with_password("other", "sesame", {"publish", "t", "wrong"}), 1, "password");
  expect_refusal(with_password("root", "", {"publish", "t", "none"}), 1, "password");
  expect_refusal(run_with(tls_flags(authority.files("app")), {"publish", "t", "unknown"}), 1,
                 "app");
  expect_refusal(run_with(tls_flags({authority.path("ca.pem")}), {"publish", "t", "nobody"}), 1,
                 "user");
  EXPECT_THAT(cluster.ok({"user", "list"}), HasSubstr("publish:default:#"));

  cluster.ok({"user", "remove", "other"});
  EXPECT_EQ(with_password("other", "sésame ouvre", {"publish", "t", "removed"}).status, 1);
  EXPECT_EQ(cluster.ok({"read", "log"}), "right\n");
}

TEST_F(Secured, RightsAndFiltersNarrowWhatAUserMayDo) {
  cluster.ok({"user", "add", "root", "--admin", "--no-password"});
  cluster.ok({"user", "add", "app", "--no-password", "--home", "plant", "--allow",
              "publish:plant:devices/{user}/#", "--allow", "consume::devices/{user}/#"});
  cluster.ok({"stream", "create", "all", "--bind", "devices/#", "--namespace", "plant"});
  cluster.ok({"stream", "create", "own", "--bind", "devices/app/#", "--namespace", "plant"});
  const Words app = tls_flags(authority.files("app"));

  EXPECT_EQ(run_with(app, {"publish", "devices/app/heat", "21"}).status, 0);
  EXPECT_EQ(run_with(app, {"read", "own"}).out, "21\n");
  for (const Words& forbidden :
       std::vector<Words>{{"publish", "devices/other/heat", "99"},
                          {"publish", "devices/app/heat", "99", "--namespace", "default"},
                          {"read", "all"},
                          {"stream", "delete", "own"},
                          {"handoff", "own", "0", "--to", "1"},
                          {"node", "drain", "1"},
                          {"user", "add", "app", "--admin", "--no-password"}}) {
    SCOPED_TRACE(::testing::PrintToString(forbidden));
    expect_refusal(run_with(app, forbidden), 1, "app");
  }
  EXPECT_EQ(cluster.ok({"read", "all", "--namespace", "plant"}), "21\n");
  EXPECT_EQ(cluster.ok({"read", "log"}), "");
}

TEST_F(Secured, QueuesAndSubscriptionsNeedConsumeAndChangesNeedAdmin) {
  cluster.ok({"user", "add", "root", "--admin", "--no-password"});
  cluster.ok({"user", "add", "app", "--no-password", "--allow", "consume::own/#"});
  cluster.ok({"user", "add", "writer", "--allow", "publish"}, "secret");
  cluster.ok({"queue", "create", "own", "--bind", "own/+"});
  cluster.ok({"queue", "create", "wide", "--bind", "own/+", "--bind", "other"});
  const Words app = tls_flags(authority.files("app"));
  Child listener(
      weir_command(Words{"subscribe", "own/+", "--server", cluster.port(2).address()} + app));
  listener.await("subscribed");
  cluster.ok({"publish", "own/a", "x"});
  listener.await("x\n");

  for (const Words& forbidden : std::vector<Words>{{"take", "wide"},
                                                   {"queue", "peek", "wide"},
                                                   {"subscribe", "#"},
                                                   {"subscribe", "own/a", "+/a"},
                                                   {"subscribe", "$dead/own"},
                                                   {"queue", "purge", "own"},
                                                   {"queue", "create", "q", "--bind", "own/a"},
                                                   {"queue", "update", "own", "--bind", "#"},
                                                   {"queue", "delete", "own"},
                                                   {"bind", "own", "own/b"},
                                                   {"unbind", "wide", "other"}}) {
    SCOPED_TRACE(::testing::PrintToString(forbidden));
    expect_refusal(run_with(app, forbidden), 1, "app");
  }
  expect_refusal(with_password("writer", "secret", {"take", "own"}), 1, "writer");
  expect_refusal(with_password("writer", "secret", {"subscribe", "own/a"}), 1, "writer");
  EXPECT_EQ(run_with(app, {"take", "own"}).out, "x\n");
  EXPECT_EQ(cluster.ok({"take", "wide"}), "x\n");

  cluster.ok({"user", "add", "app", "--no-password", "--allow", "publish"});
  EXPECT_EQ(listener.wait(), 1);
  EXPECT_THAT(listener.err(), HasSubstr("app"));
}

}  // namespace
}  // namespace weir::test
